package face

import "runtime"

// closureBit marks a callback that is not a function but a layer's closure. See cabi/layer.h.
const closureBit address = 1 << 63

// ownClosure releases the callback of an object, if it is a closure, once nothing can call it. That
// may be long after its handle has been freed, since pending operations keep no count.
func ownClosure[T any](l *Library, owner *T, function address) {
	if function&closureBit != 0 {
		runtime.AddCleanup(owner, l.host.ReleaseClosure, uintptr(function))
	}
}
