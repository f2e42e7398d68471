//go:build amd64 || arm64

package memwatch

import (
	"fmt"
	"testing"
)

// Whatever a file is called, its mapping is not taken for anonymous memory.
func FuzzMapping(f *testing.F) {
	f.Add(uint32(0x1000), "/tmp/a 0 b (deleted)")
	f.Fuzz(func(t *testing.T, start uint32, name string) {
		parseMapping(name)
		want := Range{uintptr(start), uintptr(start) + 4096}
		for _, inode := range []int{0, 7} {
			got, anonymous := parseMapping(fmt.Sprintf("%x-%x rw-p 00000000 00:00 %d    %s", want.Start, want.End, inode, name))
			if got != want || anonymous != (inode == 0) {
				t.Errorf("with the inode %d: got %v, anonymous: %t", inode, got, anonymous)
			}
		}
	})
}
