// Package memwatch tells when this process's memory may have got other pages, as it does after
// munmap, mremap, brk and madvise. The kernel reports these through a userfaultfd, so it does not
// matter who made the call or how: nothing is patched or interposed, and no allocator is tuned.
//
// Mappings are registered for write-protection faults, and nothing is ever protected. So no page
// fault changes. A call that unmaps or discards pages of a registered mapping waits until its event
// has been read. The Go runtime makes such calls where no goroutine can run, so the reader is a
// thread of a few instructions that the runtime does not know of. It lasts as long as the process.
package memwatch

// Range is the addresses from Start up to End.
type Range struct{ Start, End uintptr }

// Overlaps reports whether the two have an address in common.
func (r Range) Overlaps(other Range) bool { return r.Start < other.End && other.Start < r.End }

// Contains reports whether all of other lies in r.
func (r Range) Contains(other Range) bool { return r.Start <= other.Start && other.End <= r.End }

// Watcher is one user's view of the changes. One goroutine uses it at a time.
type Watcher interface {
	// Watch has later changes to a range reported. It returns false unless that is private,
	// anonymous memory: a file or shared memory can lose its pages by another process's call.
	Watch(Range) bool
	// Changes calls f with the ranges that have changed since its last call, or with larger ones.
	// It costs a load if there are none.
	Changes(f func(Range))
	// Settle waits for the changes that are under way, and reports whether the next Changes will
	// include every one made so far. It gives up if other threads begin new ones without a pause.
	Settle() bool
	// EventFD is readable after a change, until TakeEvents. All Watchers share it.
	EventFD() int
	TakeEvents()
}
