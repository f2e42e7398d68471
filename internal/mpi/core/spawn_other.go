//go:build !linux

package core

import "syscall"

// diesWithParent can do nothing here. The spawned ranks see the parent's end as a failure.
func diesWithParent() *syscall.SysProcAttr { return nil }
