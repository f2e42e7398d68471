//go:build system && linux

package links

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/test/testnet"
	"github.com/gompi/gompi/mpi"
)

// Each kind of traffic repeats a text of its own.
const (
	shortText   = "in a short message"
	eagerText   = "in an eager message"
	longText    = "in a rendezvous"
	reducedText = "in a reduction"
	putText     = "in a put"
)

func filled(text string, size int) []byte { return bytes.Repeat([]byte(text), size/len(text)+1) }

func exchangeSecrets(world *mpi.Comm) error {
	peer := 1 - world.Rank()
	check := func(err error, got, want []byte) error {
		if err == nil && !bytes.Equal(got, want) {
			return fmt.Errorf("wrong bytes %s", want[:20])
		}
		return err
	}
	for _, data := range [][]byte{filled(shortText, 20), filled(eagerText, 50_000), filled(longText, 1<<20)} {
		got := make([]byte, len(data))
		_, err := mpi.Sendrecv(world, data, peer, 0, got, peer, 0)
		if err = check(err, got, data); err != nil {
			return err
		}
	}
	data := filled(reducedText, 300_000) // long enough for a reducer
	got := make([]byte, len(data))
	if err := check(mpi.Allreduce(world, data, got, mpi.Max), got, data); err != nil {
		return err
	}
	data = filled(putText, 100_000)
	w, err := mpi.WinAllocate[byte](world, len(data))
	if err != nil {
		return err
	}
	err = cmp.Or(w.Fence(), w.Put(data, peer, 0), w.Fence())
	return cmp.Or(check(err, w.Local(), data), w.Free())
}

// capture returns every packet that an emulated host sends or receives while f runs.
func capture(t *testing.T, h *testnet.Host, f func()) (packets []byte) {
	var fd int
	everyProtocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	must(t, h.Do(func() (err error) {
		fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, int(everyProtocol))
		return err
	}))
	defer unix.Close(fd)
	must(t, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 256<<20))
	f()
	for packet := make([]byte, 256<<10); ; {
		n, err := unix.Read(fd, packet)
		if errors.Is(err, unix.EAGAIN) {
			break
		}
		must(t, err)
		packets = append(packets, packet[:n]...)
	}
	stats, err := unix.GetsockoptTpacketStats(fd, unix.SOL_PACKET, unix.PACKET_STATISTICS)
	if err != nil || stats.Drops > 0 {
		t.Fatalf("the capture is incomplete: %+v, %v", stats, err)
	}
	return packets
}

// The run without encryption shows that a capture would hold each text.
func TestCaptureHoldsNoPayload(t *testing.T) {
	t.Parallel()
	c := testnet.Start(t, testnet.Options{Hosts: 2, Links: 2, SSH: true})
	for _, flags := range [][]string{{"--lanes", "tcp"}, {"--lanes", "rdma"}, {"--reducers", "node1"}} {
		for _, encrypt := range []bool{false, true} {
			packets := capture(t, c.Hosts[1], func() { start(t, c, "secrets", append(flags, fmt.Sprint("--encrypt=", encrypt))...).ends(0, "") })
			for _, text := range []string{shortText, eagerText, longText, reducedText, putText} {
				if count := bytes.Count(packets, []byte(text)); (count == 0) != encrypt {
					t.Errorf("%v with encryption %v: %d bytes of packets hold %q %d times", flags, encrypt, len(packets), text, count)
				}
			}
		}
	}
}
