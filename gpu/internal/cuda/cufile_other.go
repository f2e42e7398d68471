//go:build !linux

package cuda

// openDirect is never used, since only Linux has cuFile.
const openDirect = 0
