package face

import (
	"sync"
	"sync/atomic"

	"github.com/gompi/gompi/internal/base/freelist"
)

// handle is the value of a C handle. The predefined ones are below 4096. The
// others are a kind and a slot in that kind's table, and fit in a C int.
type handle int64

// kind is the high bits of a handle, which say what type of object it names.
type kind handle

const (
	kindComm kind = (iota + 1) << slotBits
	kindGroup
	kindDatatype
	kindOp
	kindWin
	kindInfo
	kindErrhandler
	kindKeyval
	kindMessage
	kindRequest
	kindFile
	kindStream // and, in the upper half of its slots, the requests of enqueued calls
	kindSession
	kindTool // all handles of MPI_T

	slotBits = 27
	maxSlots = 1 << slotBits
)

// describe names an invalid handle in an error message.
func describe(h handle) string {
	if name := predefinedName(h); name != "" {
		return name
	}
	return "a handle that was freed or never made"
}

// table maps handles of one kind to objects. Look-ups take no lock: a table that is full
// is replaced by a copy of twice the size.
type table[T any] struct {
	kind  kind
	slots atomic.Pointer[[]atomic.Pointer[T]]

	mu    sync.Mutex // is held to change slots, too
	used  int        // slots that have ever been handed out
	freed freelist.List[handle]
}

// get returns nil unless h names an object of this table.
func (t *table[T]) get(h handle) *T {
	if slots, i := t.slots.Load(), uint(h)-uint(t.kind); slots != nil && i < uint(len(*slots)) {
		return (*slots)[i].Load()
	}
	return nil
}

func (t *table[T]) add(v *T) handle {
	t.mu.Lock()
	defer t.mu.Unlock()
	h, reused := t.freed.Get()
	if !reused {
		if t.used == maxSlots {
			panic("gompi: more than 134,217,728 live handles of one kind")
		}
		if t.used&(t.used-1) == 0 {
			slots := make([]atomic.Pointer[T], max(2*t.used, 1))
			for i := range t.used {
				slots[i].Store((*t.slots.Load())[i].Load())
			}
			t.slots.Store(&slots)
		}
		h = handle(t.kind) + handle(t.used)
		t.used++
	}
	(*t.slots.Load())[h-handle(t.kind)].Store(v)
	return h
}

func (t *table[T]) remove(h handle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.get(h) != nil {
		(*t.slots.Load())[h-handle(t.kind)].Store(nil)
		t.freed.Put(h)
	}
}
