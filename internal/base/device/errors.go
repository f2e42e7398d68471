package device

import (
	"fmt"
	"unsafe"

	"github.com/gompi/gompi/internal/base/errs"
)

// OutOfMemory returns the error of an allocation that does not fit.
func OutOfMemory(on Info, size, free int) error {
	return errs.New(errs.NoMemory, "%s wanted, but device %d (%s) has %s of %s free",
		FormatBytes(size), on.Index, on.Name, FormatBytes(free), FormatBytes(on.Memory))
}

// FormatBytes formats a number of bytes.
func FormatBytes(bytes int) string {
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%d bytes", bytes)
}

// Broken stands for a device that holds memory but cannot be opened, so that its
// memory is still not mistaken for the host's. Every operation fails with Err.
type Broken struct{ Err error }

func (Broken) Info() Info                              { return Info{Index: -1} }
func (Broken) Link(UUID) Link                          { return Staged }
func (b Broken) Alloc(int) (Region, error)             { return Region{}, b.Err }
func (b Broken) Reserve(int) (Region, error)           { return Region{}, b.Err }
func (Broken) Bounces() *BouncePool                    { return new(BouncePool) }
func (b Broken) Pin([]byte) (unsafe.Pointer, error)    { return nil, b.Err }
func (b Broken) Unpin([]byte) error                    { return b.Err }
func (b Broken) Free(Region) error                     { return b.Err }
func (b Broken) Copy(_, _ unsafe.Pointer, _ int) error { return b.Err }
func (b Broken) AllocPinned(int) ([]byte, error)       { return nil, b.Err }
func (b Broken) FreePinned([]byte) error               { return b.Err }
func (b Broken) Export(Region) (Handle, error)         { return Handle{}, b.Err }
func (b Broken) Map(Handle) (unsafe.Pointer, error)    { return nil, b.Err }
func (b Broken) Unmap(unsafe.Pointer) error            { return b.Err }
func (b Broken) NewQueue() (Queue, error)              { return nil, b.Err }
