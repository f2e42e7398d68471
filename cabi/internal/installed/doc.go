// Package installed tests the C interface as its users see it: it runs "make
// install", and compiles and runs the programs in testdata. It has no code for
// other packages to import, and installs only into temporary folders. The
// tests are slow, and need the build tag "system".
package installed
