// Package compat fails if anything that a release offered is gone or changed.
// Additions pass.
//
// Each folder of testdata/releases is the baseline of one release, and is never
// edited. Its go folder declares the public packages, for apidiff. Its .txt
// files hold one fact a line, such as a flag, a C prototype or the exit code of
// a command line, and the present code must still yield every line. The tests
// see only what users see, so internal packages may move and change freely.
//
// To add a baseline, give the tables here a row for each new behavior, and run
// this at the release's commit, on Linux with make, GCC and gfortran:
//
//	go test -tags system ./internal/test/compat -release NAME
//
// It refuses a name that is taken, and still checks the older baselines.
package compat
