package cuda

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"syscall"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/device"
)

// fileAPI is cuFile, the library of GPUDirect Storage. Without its kernel module it goes through
// host buffers of its own, if the site's cufile.json allows that.
type fileAPI struct{ register, deregister, read, write uintptr }

func loadFileAPI() (*fileAPI, error) {
	runtime.LockOSThread() // see loadAPI
	defer runtime.UnlockOSThread()
	lib, err := purego.Dlopen("libcufile.so.0", purego.RTLD_NOW)
	if err != nil {
		return nil, err
	}
	a, open := new(fileAPI), uintptr(0)
	for name, entry := range map[string]*uintptr{
		"cuFileDriverOpen": &open, "cuFileHandleRegister": &a.register, "cuFileHandleDeregister": &a.deregister, "cuFileRead": &a.read, "cuFileWrite": &a.write,
	} {
		if *entry, err = purego.Dlsym(lib, name); err != nil {
			return nil, err
		}
	}
	// A CUfileError_t is two ints in one register, with cuFile's own code in the lower.
	if code, _, _ := purego.SyscallN(open); uint32(code) != 0 {
		return nil, fmt.Errorf("cuFileDriverOpen gives cuFile error %d", uint32(code))
	}
	return a, nil
}

// file is a CUfileHandle_t, on a descriptor of its own.
type file struct {
	api    *fileAPI
	fd     int
	handle uintptr
}

// OpenFile implements device.Driver.
func (d *Driver) OpenFile(fd int) (device.File, error) {
	a, err := d.fileAPI()
	if err != nil {
		return nil, err
	}
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil {
		return nil, err
	}
	own, err := unix.Open(fmt.Sprint("/proc/self/fd/", fd), flags&unix.O_ACCMODE|openDirect|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("the file does not open with O_DIRECT: %w", err)
	}
	f := d.api.frame()
	defer f.release()
	const opaqueFD = 1
	f.word[0], f.word[1] = opaqueFD, uintptr(own) // the first three words are a CUfileDescr_t
	if code := f.invoke(a.register, address(&f.word[3]), address(&f.word[0])); code != success {
		return nil, errors.Join(fmt.Errorf("cuFileHandleRegister gives cuFile error %d", code), unix.Close(own))
	}
	return &file{a, own, f.word[3]}, nil
}

func (c *file) Transfer(s device.Span, size, position int, write bool) (moved int, err error) {
	entry := c.api.read
	if write {
		entry = c.api.write
	}
	err = s.Region.Device.(*gpu).inContext(func(*frame) error {
		for moved < size {
			r, _, errno := purego.SyscallN(entry, c.handle, uintptr(s.Start), uintptr(size-moved), uintptr(position+moved), uintptr(moved))
			switch n := int(r); {
			case n == -1 && errno != 0:
				return syscall.Errno(errno)
			case n < 0:
				return fmt.Errorf("cuFile error %d", -n)
			case n == 0 && write:
				return io.ErrShortWrite
			case n == 0:
				return nil
			default:
				moved += n
			}
		}
		return nil
	})
	return moved, err
}

func (c *file) Close() error {
	purego.SyscallN(c.api.deregister, c.handle)
	return unix.Close(c.fd)
}
