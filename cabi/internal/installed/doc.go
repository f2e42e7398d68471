// Package installed tests the C interface as its users meet it: it runs "make
// install", and compiles and runs the programs in testdata.
package installed
