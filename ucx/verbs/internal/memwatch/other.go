//go:build !linux || !(amd64 || arm64)

package memwatch

import "errors"

// New returns a Watcher, or why this system has none.
func New() (Watcher, error) { return nil, errors.New("only Linux has userfaultfd") }
