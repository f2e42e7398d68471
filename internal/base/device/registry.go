package device

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

// registry is the process's knowledge of device memory. Addresses belong to the
// process and not to a job, which is why it is a package variable.
var registry struct {
	snapshot atomic.Pointer[snapshot] // nil while no address can be a device's

	mu     sync.Mutex // also guards every entry's refs and watchers, and writes of snapshot
	source Source
}

// A snapshot is an immutable state of the registry, which readers use without a lock.
type snapshot struct {
	entries rangeMap[*entry]
	foreign Driver // asked about other addresses, if not nil
}

type entry struct {
	Region
	refs     int
	watchers []Watcher
}

// bounds returns the region's range of addresses.
func (r Region) bounds() (start, end uint64) {
	start = uint64(uintptr(r.Base))
	return start, start + uint64(r.Size)
}

// Watcher learns that a region is about to be freed, and may block.
type Watcher interface{ Freeing(Region) }

// ErrNotLinked means that the program does not import package gpu.
var ErrNotLinked = errors.New("the program does not import package gpu")

// Source is where the driver comes from.
type Source struct {
	// Load loads the driver, or returns the one loaded.
	Load func() (Driver, error)
	// Installed is a quick guess whether the host has devices. A wrong one costs
	// only speed.
	Installed func() bool
}

// Register sets the source of the driver, and returns the one before.
func Register(s Source) Source {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	s, registry.source = registry.source, s
	return s
}

func source() Source {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	return registry.source
}

// Installed reports whether the program can use devices, and its host seems to have some.
func Installed() bool {
	s := source()
	return s.Installed != nil && s.Installed()
}

// Load returns the registered driver, or why there is none.
func Load() (Driver, error) {
	s := source()
	if s.Load == nil {
		return nil, ErrNotLinked
	}
	return s.Load()
}

// Holds reports whether p is device memory. It does not make p escape, and
// costs one load in a program that has no such memory. It is for the buffers of the
// program's calls, and may wait as Driver.Admit does.
func Holds(p unsafe.Pointer) bool {
	return registry.snapshot.Load() != nil && holds(uintptr(p))
}

//go:noinline
func holds(address uintptr) bool {
	_, ok := locate(address, Driver.Admit)
	return ok
}

// Locate returns the allocation that holds p. It does not wait.
func Locate(p unsafe.Pointer) (Region, bool) { return locate(uintptr(p), Driver.Find) }

func locate(address uintptr, ask func(Driver, uintptr) (Region, bool)) (Region, bool) {
	s := registry.snapshot.Load()
	if s == nil {
		return Region{}, false
	}
	if e, ok := s.entries.find(uint64(address)); ok {
		return e.Region, true
	}
	if s.foreign != nil && address != 0 {
		return ask(s.foreign, address)
	}
	return Region{}, false
}

// lookUp returns the entry of exactly r, if there is one.
func (s *snapshot) lookUp(r Region) *entry {
	if e, ok := s.entries.find(uint64(uintptr(r.Base))); ok && e.Region == r {
		return e
	}
	return nil
}

// change publishes what edit makes of a copy of the snapshot.
func change(edit func(s *snapshot)) {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	s := new(snapshot)
	if old := registry.snapshot.Load(); old != nil {
		*s = *old
	}
	edit(s)
	if s.entries.empty() && s.foreign == nil {
		s = nil
	}
	registry.snapshot.Store(s)
}

// QueryDriver makes Holds and Locate ask d about every address that was not
// added. It is for programs that allocate device memory themselves, as C programs do.
func QueryDriver(d Driver) { change(func(s *snapshot) { s.foreign = d }) }

// Add registers r until Remove has been called as often. Regions that it overlaps
// must have been freed, and are dropped.
func Add(r Region) {
	change(func(s *snapshot) {
		if e := s.lookUp(r); e != nil {
			e.refs++
			return
		}
		start, end := r.bounds()
		s.entries = s.entries.with(start, end, &entry{Region: r, refs: 1})
	})
}

// Remove undoes one Add. The last one tells r's watchers, and waits for them.
func Remove(r Region) {
	var watchers []Watcher
	change(func(s *snapshot) {
		e := s.lookUp(r)
		if e == nil {
			return
		}
		e.refs--
		if e.refs == 0 {
			watchers = e.watchers
			s.entries = s.entries.without(r.bounds())
		}
	})
	for _, w := range watchers {
		w.Freeing(r)
	}
}

// Watch makes Remove tell w about r. It reports false for a region that was not
// added, whose freeing the library does not see.
func Watch(r Region, w Watcher) bool {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	s := registry.snapshot.Load()
	if s == nil {
		return false
	}
	e := s.lookUp(r)
	if e != nil && !slices.Contains(e.watchers, w) {
		e.watchers = append(e.watchers, w)
	}
	return e != nil
}

// Alloc allocates memory on d, and adds it.
func Alloc(d Device, size int) (Region, error) {
	r, err := d.Alloc(size)
	if err == nil {
		Add(r)
	}
	return r, err
}

// Free undoes Alloc.
func Free(r Region) error {
	Remove(r)
	return r.Device.Free(r)
}
