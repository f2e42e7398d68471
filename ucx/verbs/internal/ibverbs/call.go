// Package ibverbs implements package card on libibverbs, which it loads at run time without cgo.
// It owns the library's calls and structures, and no protocol.
package ibverbs

import (
	"cmp"
	"fmt"
	"runtime"
	"syscall"
	"unsafe"

	"github.com/ebitengine/purego"
)

type function int

const (
	getDeviceList function = iota
	freeDeviceList
	openDevice
	closeDevice
	queryDevice
	queryPort
	queryGIDTable
	allocDomain
	freeDomain
	registerRegion
	deregisterRegion
	createChannel
	destroyChannel
	getEvent
	ackEvents
	createCQ
	destroyCQ
	createSRQ
	destroySRQ
	createQP
	modifyQP
	destroyQP
	createHandle
	destroyHandle
	forkState
	errnoLocation
	functions
)

var symbols = [functions]string{
	"ibv_get_device_list", "ibv_free_device_list", "ibv_open_device", "ibv_close_device", "ibv_query_device", "ibv_query_port",
	"_ibv_query_gid_table", "ibv_alloc_pd", "ibv_dealloc_pd", "ibv_reg_mr", "ibv_dereg_mr", "ibv_create_comp_channel",
	"ibv_destroy_comp_channel", "ibv_get_cq_event", "ibv_ack_cq_events", "ibv_create_cq", "ibv_destroy_cq", "ibv_create_srq",
	"ibv_destroy_srq", "ibv_create_qp", "ibv_modify_qp", "ibv_destroy_qp", "ibv_create_ah", "ibv_destroy_ah",
	"ibv_is_fork_initialized", "__errno_location",
}

// Library is the loaded libibverbs, a card.Library.
type Library struct{ entry [functions]uintptr }

// Load loads the library.
func Load() (*Library, error) {
	// Dlopen asks for the reason of a failure in a second call, and only the same thread knows it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	handle, err := purego.Dlopen("libibverbs.so.1", purego.RTLD_NOW)
	if err != nil {
		return nil, fmt.Errorf("loading libibverbs: %w", err)
	}
	l := new(Library)
	for fn, symbol := range symbols {
		l.entry[fn], err = purego.Dlsym(handle, symbol)
		if err != nil {
			return nil, fmt.Errorf("libibverbs has no %s: it takes rdma-core 35 or later", symbol)
		}
	}
	return l, nil
}

// call returns what fn returns. A Go address must be converted within the list of arguments,
// which keeps its memory alive and off the stack.
//
//go:uintptrescapes
func (l *Library) call(fn function, args ...uintptr) uintptr {
	r, _, _ := purego.SyscallN(l.entry[fn], args...)
	return r
}

// create calls a function that returns an object, or else sets errno.
//
//go:uintptrescapes
func (l *Library) create(fn function, args ...uintptr) (uintptr, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	errno := view[int32](l.call(errnoLocation))
	*errno = 0
	if object := l.call(fn, args...); object != 0 {
		return object, nil
	}
	return 0, fmt.Errorf("%s: %w", symbols[fn], cmp.Or(syscall.Errno(*errno), syscall.EINVAL))
}

// do calls a function that returns 0 or an error number.
//
//go:uintptrescapes
func (l *Library) do(fn function, args ...uintptr) error {
	return check(symbols[fn], l.call(fn, args...))
}

func check(name string, result uintptr) error {
	code := int32(result)
	if code == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", name, syscall.Errno(max(code, -code)))
}

// view returns memory outside Go's heap as a T.
func view[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }

// addressOf is for memory that is on the heap and that the caller keeps alive.
func addressOf[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

func segmentOf(memory []byte, key uint32) segment {
	return segment{addressOf(unsafe.SliceData(memory)), uint32(len(memory)), key}
}

// PinsSurviveFork implements card.Library.
func (l *Library) PinsSurviveFork() bool { return int32(l.call(forkState)) == forkUnneeded }
