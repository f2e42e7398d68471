//go:build !linux

package rma

import (
	"errors"
	"os"
)

func createUnnamed() (*os.File, error) { return nil, errors.ErrUnsupported }

// reserveDisk leaves the file sparse, for want of fallocate.
func reserveDisk(*os.File, int64) error { return nil }
