package diag

import (
	"runtime"
	"sync"
)

// A Caller is the place from which the program has made a call. It is cheap to find and to
// compare, and is only turned into text for a report. The zero value is an unknown place.
type Caller struct {
	pc    uintptr
	fromC CCall
}

// owners remembers whose code each return address is in.
var owners sync.Map // of uintptr to owner

// CurrentCaller returns the program's innermost frame on the calling goroutine.
func CurrentCaller() Caller {
	if fromC := CurrentCCall(); fromC != (CCall{}) {
		return Caller{fromC: fromC}
	}
	// Unwinding costs by the frame, and the program's is mostly among the first few.
	var pcs [8]uintptr
	for skip := 2; ; skip += len(pcs) {
		n := runtime.Callers(skip, pcs[:])
		for _, pc := range pcs[:n] {
			if ownerOf(pc) == program {
				return Caller{pc: pc}
			}
		}
		if n < len(pcs) {
			return Caller{}
		}
	}
}

func ownerOf(pc uintptr) owner {
	if known, ok := owners.Load(pc); ok {
		return known.(owner)
	}
	found := standard
	if frames := framesOf([]uintptr{pc}); frames != nil {
		found = frames[0].owner()
	}
	owners.Store(pc, found)
	return found
}

// Site returns the place. Its Call is set only for a call from C.
func (c Caller) Site() Site {
	if c.pc == 0 {
		return c.fromC.Site()
	}
	site, _ := siteOf(framesOf([]uintptr{c.pc}))
	return site
}
