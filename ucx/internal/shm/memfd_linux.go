package shm

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
)

const idSize = 16

// nodeFile is a node's memory as a memfd, which has no name and ends with its
// last holder. In order, the file holds a page with the domain's id, the
// mailboxes, the rings, and one vast sparse share per rank for its segments.
type nodeFile struct {
	layout   layout
	fd       int
	identity []byte
	share    int64
}

// inspect reads the id, and derives the shares from the file's size.
func (f *nodeFile) inspect() error {
	var stat unix.Stat_t
	if err := unix.Fstat(f.fd, &stat); err != nil {
		return err
	}
	if stat.Size < int64(f.fixedSize()) {
		return errBadLayout
	}
	f.share = min((stat.Size-int64(f.fixedSize()))/int64(f.layout.ranks)/pageAlign*pageAlign, maxShare)
	f.identity = make([]byte, idSize)
	_, err := unix.Pread(f.fd, f.identity, 0)
	return err
}

// fileDomain is a rank's use of its own job's nodeFile.
type fileDomain struct {
	nodeFile
	externalPort
	me   int
	head []byte // the id and the mailboxes
	stop func() // ends the handing out of fd, in the rank that made it
	// standalone is set if no layer above the worker has pointers into the mappings. Their addresses
	// are then given back after close, once nothing refers to the domain.
	standalone bool

	name          string
	socket        int                  // where this rank is woken
	wakeAddresses []*unix.SockaddrUnix // by local rank; nil until used

	mu sync.Mutex
	segments
	fixed  [][]byte // the mappings of the head and the rings
	closed bool
}

func joinFile(job *bootstrap.Job, y layout, me int) (domain, error) {
	mac := hmac.New(sha256.New, job.Secret[:])
	mac.Write([]byte("shm node " + strconv.Itoa(job.Node[job.Rank])))
	if job.First > 0 { // the jobs of one launcher have one secret
		mac.Write([]byte(" of " + job.ID))
	}
	d := &fileDomain{nodeFile: nodeFile{layout: y, fd: -1}, me: me, socket: -1, stop: func() {}, standalone: job.Standalone}
	d.mappings = map[*byte]mapping{}
	d.name = "@gompi-" + hex.EncodeToString(mac.Sum(nil)[:12])
	if err := d.open(job); err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

func (f *nodeFile) headSize() int { return pageAlign + f.layout.mailboxesSize() }

// fixedSize is the size of everything before the shares.
func (f *nodeFile) fixedSize() int {
	y := f.layout
	return roundUp(f.headSize()+y.ranks*y.ranks*y.ringSize(), pageAlign)
}

func (d *fileDomain) open(job *bootstrap.Job) (err error) {
	if d.fd, d.stop, err = obtainFile(job, d.name, d.create); err != nil {
		return err
	}
	if err := d.inspect(); err != nil {
		return err
	}
	d.free.put(d.shareOf(d.me))
	if d.head, err = d.mapFixed(0, d.headSize()); err != nil {
		return err
	}
	d.wakeAddresses = make([]*unix.SockaddrUnix, d.layout.ranks)
	if d.socket, err = wakeSocket(); err == nil {
		err = unix.Bind(d.socket, d.wakeAddress(d.me))
	}
	if err != nil {
		return fmt.Errorf("opening the wake-up socket: %w", err)
	}
	return nil
}

func (d *fileDomain) create() (int, error) {
	size := uint64(1 << 62)
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) == nil {
		size = min(size, limit.Cur)
	}
	if size < uint64(d.fixedSize()) {
		return -1, fmt.Errorf("the rings need a file of %d bytes (%s)", d.fixedSize(), limits.FileSize())
	}
	fd, err := unix.MemfdCreate("gompi", unix.MFD_CLOEXEC)
	if err != nil {
		return -1, fmt.Errorf("memfd_create: %w", err)
	}
	var id [idSize]byte
	rand.Read(id[:])
	if err = unix.Ftruncate(fd, int64(size)); err == nil {
		_, err = unix.Pwrite(fd, id[:], 0)
	}
	if err != nil {
		return -1, errors.Join(fmt.Errorf("sizing shared memory: %w", err), unix.Close(fd))
	}
	return fd, nil
}

func mapShared(fd int, offset int64, size int) ([]byte, error) {
	b, err := unix.Mmap(fd, offset, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, errs.New(errs.NoMemory, "mapping %d bytes of shared memory: %w", size, limits.Explain(err))
	}
	return b, nil
}

// mapFixed maps a range before the shares, until close.
func (d *fileDomain) mapFixed(offset int64, size int) ([]byte, error) {
	b, err := mapShared(d.fd, offset, size)
	if err == nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.fixed = append(d.fixed, b)
	}
	return b, err
}

func (d *fileDomain) id() []byte          { return d.identity }
func (d *fileDomain) mailboxes() []byte   { return d.head[pageAlign:] }
func (d *fileDomain) start(lane.Sink)     { d.stop() }
func (d *fileDomain) wakeFD() (int, bool) { return d.socket, true }

func (d *fileDomain) ring(to, from int) ([]byte, error) {
	y := d.layout
	return d.mapFixed(int64(d.headSize()+(to*y.ranks+from)*y.ringSize()), y.ringSize())
}

// wakeAddress needs d.mu once the domain is open.
func (d *fileDomain) wakeAddress(local int) *unix.SockaddrUnix {
	if d.wakeAddresses[local] == nil {
		d.wakeAddresses[local] = &unix.SockaddrUnix{Name: d.name + "-" + strconv.Itoa(local)}
	}
	return d.wakeAddresses[local]
}

func wakeSocket() (int, error) {
	return unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}

func (d *fileDomain) wake(local int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sendWake(d.wakeAddress(local))
}

// sendWake sends a datagram, and needs d.mu. Unread ones count against their sender, so when this
// socket is out of room a fresh one is used. Any other failure means that the
// receiver has datagrams waiting already, or is gone.
func (d *fileDomain) sendWake(to *unix.SockaddrUnix) {
	if d.closed || !errors.Is(unix.Sendto(d.socket, nil, 0, to), unix.EAGAIN) {
		return
	}
	if fresh, err := wakeSocket(); err == nil {
		_ = unix.Sendto(fresh, nil, 0, to)
		_ = unix.Close(fresh)
	}
}

// clearWake takes one datagram. There is one for each sleep, so another that is
// left over only ends the next sleep early.
func (d *fileDomain) clearWake() {
	var b [1]byte
	_, _ = unix.Read(d.socket, b[:])
}

// close lets go of the file, so that a process which joins again does not keep its pages. It
// unmaps nothing: the program may still hold a window's memory, and Notify may be called
// without the worker's lock.
func (d *fileDomain) close() (err error) {
	d.stop()
	if d.stopListening != nil {
		d.stopListening()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, fd := range []int{d.fd, d.socket} {
		if fd >= 0 && !d.closed {
			err = errors.Join(err, unix.Close(fd))
		}
	}
	for _, mapping := range d.fixed {
		err = errors.Join(err, detach(mapping))
	}
	if d.standalone && !d.closed {
		runtime.AddCleanup(d, func(mappings [][]byte) {
			for _, mapping := range mappings {
				_ = unix.Munmap(mapping) // it cannot fail for a whole mapping
			}
		}, slices.Concat(d.fixed, d.windows))
	}
	d.fixed, d.closed = nil, true
	return err
}
