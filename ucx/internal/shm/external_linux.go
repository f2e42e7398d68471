package shm

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/ucx/internal/pairing"
)

const (
	// mailboxWindow is how much of a neighbor's file is mapped, from the block in which its mailbox starts.
	mailboxWindow = 2 * pageAlign
	// maxRanks bounds the count of ranks that a peer may give for a layout.
	maxRanks = 1 << 18
)

var errBadLayout = errors.New("the peer has described its memory wrongly")

// ringOffer comes from the dialler, with the file of the ring that it writes.
type ringOffer struct{ Ranks uint32 } // the argument of layoutFor

// nodeOffer answers it, with the acceptor's node file.
type nodeOffer struct {
	Ranks, Local uint32
	Bit          uint32   // the dialler's, in the doorbell
	Name         [64]byte // fileDomain.name, padded with zeros
}

// externalPort is where a fileDomain accepts external peers.
type externalPort struct {
	stopListening func()
	// windows holds the address ranges of former neighbors' mailboxes. They stay mapped, because
	// other layers keep pointers to a mailbox's hints. It is guarded by fileDomain.mu.
	windows [][]byte
}

func (d *fileDomain) listen(directory lane.Directory, accept func(*lane.External, *pairRing) bool) ([]byte, error) {
	name := "@gompi-" + rand.Text()
	listener, err := net.Listen("unix", name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := limits.Accept(listener, func(error) {}) // the dialler waits meanwhile
			if err != nil {
				return
			}
			running.Go(func() {
				defer context.AfterFunc(ctx, func() { conn.Close() })()
				if !d.serve(ctx, conn.(*net.UnixConn), directory, accept) {
					conn.Close()
				}
			})
		}
	})
	d.stopListening = func() {
		cancel()
		listener.Close()
		running.Wait()
	}
	return []byte(name), nil
}

// serve reports whether the connection now belongs to a ring. The dialler reports failures.
func (d *fileDomain) serve(ctx context.Context, conn *net.UnixConn, directory lane.Directory, accept func(*lane.External, *pairRing) bool) bool {
	_ = conn.SetReadDeadline(time.Now().Add(connectPatience))
	x, err := pairing.Identify(ctx, conn, directory)
	if err != nil || pairing.Prove(conn, x, authPurpose, false) != nil {
		return false
	}
	var offer ringOffer
	fd, err := receiveFile(conn, &offer)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	if offer.Ranks == 0 || offer.Ranks > maxRanks {
		return false
	}
	inbound, err := mapPairRing(fd, layoutFor(int(offer.Ranks)), conn)
	if err != nil {
		return false
	}
	if !accept(x, inbound) {
		inbound.free()
		return false
	}
	answer := nodeOffer{Ranks: uint32(d.layout.ranks), Local: uint32(d.me), Bit: uint32(x.Peer % 64)}
	copy(answer.Name[:], d.name)
	return sendFile(conn, &answer, d.fd) == nil
}

func mapPairRing(fd int, y layout, conn net.Conn) (*pairRing, error) {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Size != int64(y.ringSize()) {
		return nil, errBadLayout
	}
	memory, err := mapShared(fd, 0, y.ringSize())
	if err != nil {
		return nil, err
	}
	return &pairRing{
		ring: y.ring(memory), fragment: y.fragment,
		disconnect: func() {
			conn.Close()
			_ = detach(memory) // free gives the pages back otherwise
		},
		free: func() { _ = unix.Munmap(memory) }, // it cannot fail for a whole mapping
	}, nil
}

func (d *fileDomain) dial(x *lane.External, address []byte, y layout, hungUp func()) (*neighbor, error) {
	if !strings.HasPrefix(string(address), "@gompi-") {
		return nil, errors.New("the peer's address is malformed")
	}
	for deadline := time.Now().Add(connectPatience); ; time.Sleep(time.Millisecond) {
		n, err := d.dialOnce(x, string(address), y, hungUp)
		if !errors.Is(err, pairing.ErrUnknown) && !errors.Is(err, unix.EAGAIN) || time.Now().After(deadline) {
			return n, limits.Explain(err)
		}
	}
}

func (d *fileDomain) dialOnce(x *lane.External, address string, y layout, hungUp func()) (n *neighbor, err error) {
	dialled, err := new(net.Dialer).DialContext(x.Context, "unix", address)
	if errors.Is(err, unix.ECONNREFUSED) {
		return nil, errors.New("its process no longer listens")
	} else if err != nil {
		return nil, err
	}
	conn := dialled.(*net.UnixConn)
	defer context.AfterFunc(x.Context, func() { conn.Close() })()
	if err = pairing.Announce(conn, x); err == nil {
		err = pairing.Prove(conn, x, authPurpose, true)
	}
	if err == nil {
		n, err = d.exchangeFiles(conn, y)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	go func() {
		_, _ = conn.Read(make([]byte, 1)) // nothing more is sent
		hungUp()
	}()
	return n, nil
}

// exchangeFiles is the dialler's side of serve, after the authentication.
func (d *fileDomain) exchangeFiles(conn *net.UnixConn, y layout) (*neighbor, error) {
	ringFile, err := unix.MemfdCreate("gompi", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("memfd_create: %w", err)
	}
	defer unix.Close(ringFile)
	if err := unix.Ftruncate(ringFile, int64(y.ringSize())); err != nil {
		return nil, fmt.Errorf("sizing a ring: %w", err)
	}
	if err := sendFile(conn, &ringOffer{uint32(y.ranks)}, ringFile); err != nil {
		return nil, err
	}
	var offer nodeOffer
	nodeFile, err := receiveFile(conn, &offer)
	if err != nil {
		return nil, err
	}
	outbound, err := mapPairRing(ringFile, y, conn)
	if err != nil {
		return nil, errors.Join(err, unix.Close(nodeFile))
	}
	n, err := d.openNeighbor(nodeFile, &offer, outbound)
	if err != nil {
		outbound.free()
		return nil, errors.Join(err, unix.Close(nodeFile))
	}
	return n, nil
}

// openNeighbor takes over an external peer's node file, and the ring to that peer.
func (d *fileDomain) openNeighbor(fd int, offer *nodeOffer, outbound *pairRing) (*neighbor, error) {
	if offer.Local >= offer.Ranks || offer.Ranks > maxRanks || offer.Bit >= 64 {
		return nil, errBadLayout
	}
	file, local := &nodeFile{layout: layoutFor(int(offer.Ranks)), fd: fd}, int(offer.Local)
	if err := file.inspect(); err != nil {
		return nil, err
	}
	offset := pageAlign + local*file.layout.mailboxSize()
	window, err := d.mapWindow(fd, int64(offset/pageAlign*pageAlign))
	if err != nil {
		return nil, err
	}
	box := window[offset%pageAlign:]
	n := &neighbor{pairRing: *outbound, mailbox: file.layout.mailbox(box, 0), bit: 1 << offer.Bit, locality: readLocality(file.layout, box, 0)}
	wakeAt := &unix.SockaddrUnix{Name: unix.ByteSliceToString(offer.Name[:]) + "-" + strconv.Itoa(local)}
	n.mailbox.wakeUp = func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.sendWake(wakeAt)
	}
	n.attach = func(handle uint64, size int) (lane.Segment, error) { return d.attachIn(file, local, handle, size) }
	n.disconnect = func() {
		outbound.disconnect()
		_ = detach(window) // the next neighbor replaces it otherwise
		d.mu.Lock()
		defer d.mu.Unlock()
		_ = unix.Close(file.fd)
		file.fd = -1
	}
	n.free = func() {
		outbound.free()
		d.mu.Lock()
		defer d.mu.Unlock()
		d.windows = append(d.windows, window)
	}
	return n, nil
}

// mapWindow maps mailboxWindow bytes of a file, where a former neighbor's were if there is one.
func (d *fileDomain) mapWindow(fd int, offset int64) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.windows) == 0 {
		return mapShared(fd, offset, mailboxWindow)
	}
	window := d.windows[0]
	d.windows = d.windows[1:]
	return window, remap(window, fd, offset)
}

// sendFile sends a struct of fixed size with a descriptor.
func sendFile[T any](conn *net.UnixConn, body *T, fd int) error {
	data, err := binary.Append(nil, binary.LittleEndian, body)
	if err == nil {
		_, _, err = conn.WriteMsgUnix(data, unix.UnixRights(fd), nil)
	}
	return err
}

// receiveFile is the inverse of sendFile.
func receiveFile[T any](conn *net.UnixConn, body *T) (fd int, err error) {
	data, control := make([]byte, binary.Size(body)), make([]byte, unix.CmsgSpace(4))
	size, n, flags, _, err := conn.ReadMsgUnix(data, control)
	if err == nil && flags&unix.MSG_CTRUNC != 0 {
		err = unix.EMFILE // the kernel drops a descriptor for which the receiver has no room
	}
	if err != nil {
		return -1, fmt.Errorf("receiving the node's memory: %w", err)
	}
	if messages, err := unix.ParseSocketControlMessage(control[:n]); err == nil && len(messages) == 1 {
		if fds, err := unix.ParseUnixRights(&messages[0]); err == nil && len(fds) == 1 {
			if _, err := binary.Decode(data[:size], binary.LittleEndian, body); err != nil {
				return -1, errors.Join(err, unix.Close(fds[0]))
			}
			return fds[0], nil
		}
	}
	return -1, errors.New("receiving the node's memory: no descriptor arrived")
}
