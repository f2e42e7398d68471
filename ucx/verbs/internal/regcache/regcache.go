// Package regcache keeps memory registered with a rank's ports between transfers.
//
// A registration holds pages, not addresses. Once the program has freed the memory and the system
// has taken its pages away, the card would read and write pages that the program no longer sees.
// So host memory is kept only where a memwatch.Watcher reports that, and device memory under the
// identity of its allocation. The cache holds no pointer to host memory, so it keeps nothing from
// being collected.
package regcache

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"unsafe"

	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/ucx/verbs/internal/card"
	"github.com/gompi/gompi/ucx/verbs/internal/memwatch"
)

// maxEntries keeps a linear search short beside a transfer that is worth registering.
const maxEntries = 256

// Cache is for one goroutine at a time.
type Cache struct {
	Ports []card.Port
	// Watcher is nil if host memory cannot be kept.
	Watcher memwatch.Watcher

	entries  []*Entry             // the most recently used last
	onChange func(memwatch.Range) // invalidate, kept so that Purge does not allocate
}

// Entry is memory that is registered with every port.
type Entry struct {
	Regions []card.Region // by port

	addresses  memwatch.Range
	access     card.Access
	allocation device.Region // zero for host memory
	users      int
	kept       bool // it is in Cache.entries
}

func rangeOf(memory []byte) memwatch.Range {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(memory)))
	return memwatch.Range{Start: start, End: start + uintptr(len(memory))}
}

// Acquire returns a registration with at least these rights, of memory that is not empty. It may
// outlast its Release, so that does not shut peers out.
func (c *Cache) Acquire(memory []byte, access card.Access) (*Entry, error) {
	wanted := rangeOf(memory)
	region, onDevice := device.Locate(unsafe.Pointer(&memory[0]))
	trusted := onDevice || c.Watcher != nil && c.Watcher.Settle()
	c.Purge()
	for i, e := range slices.Backward(c.entries) {
		if trusted && e.addresses.Contains(wanted) && e.access&access == access && e.allocation == region {
			c.entries = append(slices.Delete(c.entries, i, i+1), e)
			e.users++
			return e, nil
		}
	}
	if onDevice {
		c.PurgeDevices()
		// Memory that has no IPC handle is managed: it moves between host and device, and cannot be pinned.
		if _, err := region.Device.Export(region); err != nil {
			return nil, err
		}
	}
	// The watch comes first, so that no change falls between the two.
	keep := onDevice || trusted && c.Watcher.Watch(wholePages(wanted))
	// A buffer that is sent from is often received into next. A read-only one refuses that right.
	e, err := c.Register(memory, access|card.LocalWrite)
	if err != nil && access&card.LocalWrite == 0 && !errors.Is(err, syscall.ENOMEM) {
		e, err = c.Register(memory, access)
		keep = false // a later write might give it other pages
	}
	if err == nil && keep && (len(c.entries) < maxEntries || c.Evict()) {
		e.allocation, e.kept = region, true
		c.entries = append(c.entries, e)
	}
	return e, err
}

func wholePages(r memwatch.Range) memwatch.Range {
	mask := uintptr(os.Getpagesize() - 1)
	return memwatch.Range{Start: r.Start &^ mask, End: (r.End + mask) &^ mask}
}

// Register returns a registration with exactly these rights, which ends with its Release.
func (c *Cache) Register(memory []byte, access card.Access) (*Entry, error) {
	e := &Entry{addresses: rangeOf(memory), access: access, users: 1}
	for _, port := range c.Ports {
		region, err := port.Register(memory, access)
		for errors.Is(err, syscall.ENOMEM) && c.Evict() {
			region, err = port.Register(memory, access)
		}
		if err != nil {
			c.deregister(e)
			return nil, err
		}
		e.Regions = append(e.Regions, region)
	}
	return e, nil
}

// Release ends one use of an entry.
func (c *Cache) Release(e *Entry) {
	e.users--
	if e.users == 0 && !e.kept {
		c.deregister(e)
	}
}

// Purge lets go of the pages that the process has given back.
func (c *Cache) Purge() {
	if c.Watcher == nil {
		return
	}
	if c.onChange == nil {
		c.onChange = c.invalidate
	}
	c.Watcher.Changes(c.onChange)
}

// PurgeDevices lets go of the device memory that has been freed. It may ask the driver about each entry.
func (c *Cache) PurgeDevices() {
	c.forget(func(e *Entry) bool {
		if e.allocation.Base == nil {
			return false
		}
		now, _ := device.Locate(e.allocation.Base)
		return now != e.allocation
	})
}

func (c *Cache) invalidate(changed memwatch.Range) {
	c.forget(func(e *Entry) bool { return e.addresses.Overlaps(changed) })
}

// Evict deregisters the entry that has been idle for longest, and reports whether there was one.
func (c *Cache) Evict() bool {
	i := slices.IndexFunc(c.entries, func(e *Entry) bool { return e.users == 0 })
	if i >= 0 {
		c.deregister(c.entries[i])
		c.entries = slices.Delete(c.entries, i, i+1)
	}
	return i >= 0
}

// Clear keeps nothing more.
func (c *Cache) Clear() { c.forget(func(*Entry) bool { return true }) }

func (c *Cache) forget(stale func(*Entry) bool) {
	c.entries = slices.DeleteFunc(c.entries, func(e *Entry) bool {
		e.kept = !stale(e)
		if !e.kept && e.users == 0 {
			c.deregister(e)
		}
		return !e.kept
	})
}

func (c *Cache) deregister(e *Entry) {
	for i, region := range e.Regions {
		c.Ports[i].Deregister(region)
	}
	e.Regions = nil
}
