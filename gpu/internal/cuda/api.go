// Package cuda implements package device's interfaces on NVIDIA's driver API, which
// it loads at run time without cgo. It owns every call of the driver, and the
// reduction kernels. It knows nothing of ranks or messages.
//
// The driver's current context belongs to an OS thread, and may be the
// program's own. So each call that needs one locks its goroutine to the thread,
// pushes the device's primary context, and pops it again.
package cuda

import (
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/errs"
)

// library is the driver's file name.
const library = "libcuda.so.1"

// A function is an entry point of the driver.
type function int

const (
	cuInit function = iota
	cuGetErrorString
	cuDeviceGetCount
	cuDeviceGet
	cuDeviceGetName
	cuDeviceGetUuid
	cuDeviceGetPCIBusID
	cuDeviceTotalMem
	cuDeviceCanAccessPeer
	cuDevicePrimaryCtxRetain
	cuCtxPushCurrent
	cuCtxPopCurrent
	cuCtxEnablePeerAccess
	cuModuleLoadData
	cuModuleGetFunction
	cuMemAlloc
	cuMemFree
	cuMemGetInfo
	cuMemHostAlloc
	cuMemFreeHost
	cuPointerGetAttributes
	cuPointerSetAttribute
	cuIpcGetMemHandle
	cuIpcOpenMemHandle
	cuIpcCloseMemHandle
	cuStreamCreate
	cuStreamDestroy
	cuStreamSynchronize
	cuEventCreate
	cuEventDestroy
	cuEventRecord
	cuEventQuery
	cuMemcpyAsync
	cuMemcpy2DAsync
	cuMemsetD8Async
	cuLaunchKernel
	// A driver may lack the rest, and then only the calls that need them fail.
	cuCtxGetDevice
	cuCtxGetFlags
	cuCtxSetFlags
	cuDeviceGetAttribute
	cuMemHostRegister
	cuMemHostUnregister
	cuMemHostGetDevicePointer
	cuModuleLoadDataEx
	cuModuleUnload
	cuFuncGetParamInfo
	cuFuncSetAttribute
	cuStreamGetCtx
	cuStreamIsCapturing
	cuStreamQuery
	cuStreamWaitEvent
	cuStreamWriteValue64
	cuStreamWaitValue64
	cuEventSynchronize
	cuEventElapsedTime
	functions
)

// symbols gives each function the version of its ABI that we call. Those up to
// cuLaunchKernel are in the drivers of CUDA 10 and later.
var symbols = [functions]string{
	cuInit:                    "cuInit",
	cuGetErrorString:          "cuGetErrorString",
	cuDeviceGetCount:          "cuDeviceGetCount",
	cuDeviceGet:               "cuDeviceGet",
	cuDeviceGetName:           "cuDeviceGetName",
	cuDeviceGetUuid:           "cuDeviceGetUuid",
	cuDeviceGetPCIBusID:       "cuDeviceGetPCIBusId",
	cuDeviceTotalMem:          "cuDeviceTotalMem_v2",
	cuDeviceCanAccessPeer:     "cuDeviceCanAccessPeer",
	cuDevicePrimaryCtxRetain:  "cuDevicePrimaryCtxRetain",
	cuCtxPushCurrent:          "cuCtxPushCurrent_v2",
	cuCtxPopCurrent:           "cuCtxPopCurrent_v2",
	cuCtxEnablePeerAccess:     "cuCtxEnablePeerAccess",
	cuModuleLoadData:          "cuModuleLoadData",
	cuModuleGetFunction:       "cuModuleGetFunction",
	cuMemAlloc:                "cuMemAlloc_v2",
	cuMemFree:                 "cuMemFree_v2",
	cuMemGetInfo:              "cuMemGetInfo_v2",
	cuMemHostAlloc:            "cuMemHostAlloc",
	cuMemFreeHost:             "cuMemFreeHost",
	cuPointerGetAttributes:    "cuPointerGetAttributes",
	cuPointerSetAttribute:     "cuPointerSetAttribute",
	cuIpcGetMemHandle:         "cuIpcGetMemHandle",
	cuIpcOpenMemHandle:        "cuIpcOpenMemHandle",
	cuIpcCloseMemHandle:       "cuIpcCloseMemHandle",
	cuStreamCreate:            "cuStreamCreate",
	cuStreamDestroy:           "cuStreamDestroy_v2",
	cuStreamSynchronize:       "cuStreamSynchronize",
	cuEventCreate:             "cuEventCreate",
	cuEventDestroy:            "cuEventDestroy_v2",
	cuEventRecord:             "cuEventRecord",
	cuEventQuery:              "cuEventQuery",
	cuMemcpyAsync:             "cuMemcpyAsync",
	cuMemcpy2DAsync:           "cuMemcpy2DAsync_v2",
	cuMemsetD8Async:           "cuMemsetD8Async",
	cuLaunchKernel:            "cuLaunchKernel",
	cuCtxGetDevice:            "cuCtxGetDevice",
	cuCtxGetFlags:             "cuCtxGetFlags",
	cuCtxSetFlags:             "cuCtxSetFlags",
	cuDeviceGetAttribute:      "cuDeviceGetAttribute",
	cuMemHostRegister:         "cuMemHostRegister_v2",
	cuMemHostUnregister:       "cuMemHostUnregister",
	cuMemHostGetDevicePointer: "cuMemHostGetDevicePointer_v2",
	cuModuleLoadDataEx:        "cuModuleLoadDataEx",
	cuModuleUnload:            "cuModuleUnload",
	cuFuncGetParamInfo:        "cuFuncGetParamInfo",
	cuFuncSetAttribute:        "cuFuncSetAttribute",
	cuStreamGetCtx:            "cuStreamGetCtx",
	cuStreamIsCapturing:       "cuStreamIsCapturing",
	cuStreamQuery:             "cuStreamQuery",
	cuStreamWaitEvent:         "cuStreamWaitEvent",
	cuStreamWriteValue64:      "cuStreamWriteValue64_v2",
	cuStreamWaitValue64:       "cuStreamWaitValue64_v2",
	cuEventSynchronize:        "cuEventSynchronize",
	cuEventElapsedTime:        "cuEventElapsedTime",
}

// A result is a CUresult.
type result uint32

const (
	success            result = 0
	invalidValue       result = 1
	outOfMemory        result = 2
	noDevice           result = 100
	notReady           result = 600
	peerAlreadyEnabled result = 704
	// absent is no result of the driver's: it lacks the function.
	absent result = 1<<32 - 1
)

// api is the loaded driver.
type api struct {
	entry  [functions]uintptr
	frames sync.Pool // of *frame; any goroutine may take one
}

func loadAPI(name string) (*api, error) {
	// Dlopen asks for the reason of a failure in a second call, and only the same thread knows it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	lib, err := purego.Dlopen(name, purego.RTLD_NOW)
	if err != nil {
		return nil, fmt.Errorf("no NVIDIA driver: %w", err)
	}
	a := new(api)
	for fn, symbol := range symbols {
		a.entry[fn], err = purego.Dlsym(lib, symbol)
		if err != nil && function(fn) <= cuLaunchKernel {
			return nil, tooOld(function(fn))
		}
	}
	a.frames.New = func() any { return &frame{api: a} }
	return a, nil
}

// A frame is heap memory for the arguments and results of one goroutine's driver
// calls, which keeps them from allocating. Every Go address passed to the driver
// lies in a frame or is otherwise on the heap and kept alive, since a stack may move.
type frame struct {
	api     *api
	args    [14]uintptr
	word    [7]uintptr     // results
	pointer unsafe.Pointer // a result that is an address outside Go's heap
	refs    [7]uintptr     // addresses of results
	keys    [7]uint32
	bytes   [128]byte
	text    []byte
	popped  uintptr
}

func (a *api) frame() *frame {
	f := a.frames.Get().(*frame)
	f.word, f.pointer = [7]uintptr{}, nil
	return f
}

func (f *frame) release() { f.api.frames.Put(f) }

func address[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

// toPointer turns an address outside Go's heap into a pointer.
func toPointer(address uintptr) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&address)) }

func (f *frame) invoke(entry uintptr, args ...uintptr) result {
	r, _, _ := purego.SyscallN(entry, f.args[:copy(f.args[:], args)]...)
	return result(r)
}

// try calls fn and returns its CUresult. call turns that into an error.
func (f *frame) try(fn function, args ...uintptr) result {
	if f.api.entry[fn] == 0 {
		return absent
	}
	return f.invoke(f.api.entry[fn], args...)
}

func tooOld(fn function) error {
	return errs.New(errs.Unsupported, "the NVIDIA driver is too old: it has no %s", symbols[fn])
}

func (f *frame) call(fn function, args ...uintptr) error { return f.check(fn, f.try(fn, args...)) }

func (f *frame) check(fn function, r result) error {
	if r == success {
		return nil
	}
	if r == absent {
		return tooOld(fn)
	}
	text := "unknown error"
	if f.try(cuGetErrorString, uintptr(r), address(&f.pointer)) == success {
		text = unix.BytePtrToString((*byte)(f.pointer))
	}
	return fmt.Errorf("%s: %s (CUDA error %d)", symbols[fn], text, r)
}

// callWithText calls fn with a last argument that is a C string.
func (f *frame) callWithText(fn function, text string, args ...uintptr) error {
	f.text = append([]byte(text), 0)
	defer func() { f.text = nil }()
	return f.call(fn, append(args, address(&f.text[0]))...)
}
