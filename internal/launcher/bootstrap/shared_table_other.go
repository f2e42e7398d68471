//go:build !linux

package bootstrap

import "os"

// sealedFile returns nil, since only Linux has such files.
func sealedFile([]byte) *os.File { return nil }
