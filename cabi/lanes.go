//go:build cgo && linux

package main

import _ "github.com/gompi/gompi/ucx/verbs" // a C program cannot import it itself
