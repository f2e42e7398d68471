package face

// frame holds a call's arguments, each widened to 64 bits.
type frame [13]int64

// function is one entry of the generated table.
type function struct {
	name        string
	run         func(*Library, *frame) error
	errorTarget errorTarget
	argument    int // the index of the argument that names the errorTarget
}

// CallSlot passes one call at a time from the pinned thread's C code to Serve, and the result
// back. It lies in C's memory, and has the layout of struct gompi_call_slot. See cabi/enter.c.
type CallSlot struct {
	function, result int32
	arguments        uintptr // the address of a frame, or 0 to end Serve
}

// Serve runs the calls of the pinned thread until it is unpinned. awaitCall is
// the address of a C function that returns once the next call is in the slot.
func (l *Library) Serve(slot *CallSlot, awaitCall uintptr) {
	for {
		address(awaitCall).call()
		if slot.arguments == 0 {
			return
		}
		slot.result = int32(l.Call(int(slot.function), slot.arguments))
	}
}

// Call runs the function with the given number on the frame at the given address, and returns its error code.
func (l *Library) Call(number int, arguments uintptr) int {
	if l.direct.receives.tail.Load() != l.poster.head.Load() {
		l.postReceives()
	}
	f, a := &functions[number], at[frame](address(arguments))
	if err := f.run(l, a); err != nil {
		return l.raise(f, a, err)
	}
	return mpiSuccess
}
