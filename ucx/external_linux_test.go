package ucx

import (
	"bytes"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap/inprocess"
	"github.com/gompi/gompi/internal/mpi/diag"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// process is a job of one rank, with the lanes of a real process.
type process struct {
	*worker.Worker
	t       *testing.T
	address worker.Address
}

// newProcess starts one at a place on this machine. The variables are NAME=value.
func newProcess(t *testing.T, place int, variables ...string) *process {
	t.Helper()
	settings, err := setting.Read(func(name string) string {
		for _, v := range append(variables, "GOMPI_IFACE=lo", "GOMPI_WAIT=sleep") {
			if value, ok := strings.CutPrefix(v, name+"="); ok {
				return value
			}
		}
		return ""
	})
	boot := inprocess.Clients(1, 1)[0]
	boot.Job().InProcess, boot.Job().OnMachine = nil, []int{place}
	w, openErr := open(boot, &settings)
	if err = errors.Join(err, openErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.Close() })
	address, err := w.Address()
	if err != nil {
		t.Fatal(err)
	}
	return &process{w, t, *address}
}

func (p *process) add(other *process, secret *[32]byte) int {
	peers, err := p.AddPeers([]worker.Address{other.address}, secret)
	if err != nil || !p.AwaitPeers(peers, p.t.Context().Done()) {
		p.t.Errorf("adding a peer: %v", err)
		return 0
	}
	return peers[0]
}

// both runs two functions at once.
func both(a, b func()) {
	var running sync.WaitGroup
	running.Go(a)
	b()
	running.Wait()
}

// introduce returns each one's index of the other.
func introduce(a, b *process) (ofB, ofA int) {
	var secret [32]byte
	rand.Read(secret[:])
	both(func() { ofB = a.add(b, &secret) }, func() { ofA = b.add(a, &secret) })
	return ofB, ofA
}

func (p *process) transfer(post func(*worker.Comm, *worker.Transfer, *worker.Request), peer int, data []byte) (err error) {
	p.Do(func() {
		r := new(worker.Request)
		post(&worker.Comm{Worker: p.Worker}, &worker.Transfer{Buffer: datatype.Of(data), Process: peer}, r)
		p.Until(func() bool { return !r.Pending() }, nil)
		err = r.Err()
	})
	return err
}

func sendAndCheck(from *process, to int, receiver *process, sender, size int) {
	sent, got := make([]byte, size), make([]byte, size)
	rand.Read(sent)
	var sendErr, recvErr error
	both(func() { sendErr = from.transfer(from.PostSend, to, sent) }, func() { recvErr = receiver.transfer(receiver.PostRecv, sender, got) })
	if sendErr != nil || recvErr != nil || !bytes.Equal(sent, got) {
		from.t.Errorf("%d bytes: the send gives %v and the receive %v; equal: %v", size, sendErr, recvErr, bytes.Equal(sent, got))
	}
}

func (p *process) release(peer int) { p.Do(func() { p.Release(peer) }) }

func (p *process) awaitAlone() { p.Do(func() { p.Until(func() bool { return !p.Connected() }, nil) }) }

var ways = []struct {
	name, lane string
	place      int
	variables  []string
}{
	{"same node", "shm", 0, nil},
	{"other node", "tcp", 1, nil},
	{"encrypted", "tcp", 1, []string{"GOMPI_ENCRYPT=1"}},
	{"rdma", "rdma", 1, []string{"GOMPI_LANES=rdma"}},
}

func eachWay(t *testing.T, test func(t *testing.T, lane string, a, b *process)) {
	for _, way := range ways {
		t.Run(way.name, func(t *testing.T) {
			test(t, way.lane, newProcess(t, 0, way.variables...), newProcess(t, way.place, way.variables...))
		})
	}
}

func TestExternalPeersTakeTheBestLane(t *testing.T) {
	eachWay(t, func(t *testing.T, lane string, a, b *process) {
		ofB, ofA := introduce(a, b)
		for _, size := range []int{0, 8, 5000, 40 << 10, 3 << 20} {
			sendAndCheck(a, ofB, b, ofA, size)
			sendAndCheck(b, ofA, a, ofB, size)
		}
		if table, why, err := a.Explain(ofB); err != nil || table[0].Lane != lane {
			t.Errorf("the choice is %v (%s), with the error %v; want %s", table, why, err, lane)
		}
		if sameNode := a.Node(ofB) == a.Node(0); sameNode != (lane == "shm") || a.Process(ofB) != b.address.ID {
			t.Errorf("the peer is %v on node %d", a.Process(ofB), a.Node(ofB))
		}
	})
}

func TestExternalPeersShareSegments(t *testing.T) {
	a, b := newProcess(t, 0), newProcess(t, 0)
	ofB, ofA := introduce(a, b)
	own, err := a.Shared().Alloc(1 << 20)
	if err != nil || !a.Shared().Reaches(ofB) {
		t.Fatalf("no shared memory: %v", err)
	}
	attached, err := b.Shared().Attach(ofA, own.Handle, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	own.Bytes[70000] = 7
	a.Shared().Free(own)
	b.Do(func() { b.RemovePeer(ofA, errs.Other) })
	if attached.Bytes[70000] != 7 {
		t.Error("the segment has not outlived its owner's hold and the peer")
	}
	b.Shared().Detach(attached)
}

func TestTheEndOfAnExternalPeerFollowsItsLastMessage(t *testing.T) {
	eachWay(t, func(t *testing.T, _ string, a, b *process) {
		ofB, ofA := introduce(a, b)
		if err := errors.Join(b.transfer(b.PostSend, ofA, []byte("last")), b.Close()); err != nil {
			t.Fatal(err)
		}
		got := make([]byte, 4)
		if err := a.transfer(a.PostRecv, ofB, got); err != nil || string(got) != "last" {
			t.Errorf("got %q, %v", got, err)
		}
		if err := a.transfer(a.PostRecv, ofB, got); !errors.Is(err, errs.ProcFailed) || !strings.Contains(err.Error(), "rank 0 of another job") {
			t.Errorf("a receive from a peer that has closed gives %v", err)
		}
		a.release(ofB)
		a.awaitAlone()
	})
}

func TestCountersOutliveThePeer(t *testing.T) {
	eachWay(t, func(t *testing.T, lane string, a, b *process) {
		ofB, ofA := introduce(a, b)
		sendAndCheck(a, ofB, b, ofA, 100)
		a.Do(func() {
			a.RemovePeer(ofB, errs.Other)
			if sent, departed := a.Sent(), a.Departed(); sent[lane] != 100 || departed[diag.OtherJob] != (diag.Volume{Messages: 1, Bytes: 100}) {
				t.Errorf("the lanes have sent %v, and the peers that have gone got %v", sent, departed)
			}
		})
	})
}

func TestAPeerWithAnotherSecretIsNotAdmitted(t *testing.T) {
	eachWay(t, func(t *testing.T, _ string, a, b *process) {
		ofB, errA := a.AddPeers([]worker.Address{b.address}, &[32]byte{1})
		_, errB := b.AddPeers([]worker.Address{a.address}, &[32]byte{2})
		soon := make(chan struct{})
		time.AfterFunc(50*time.Millisecond, func() { close(soon) })
		if err := errors.Join(errA, errB); err != nil || a.AwaitPeers(ofB, soon) {
			t.Errorf("they have connected, or have the error %v", err)
		}
	})
}

// Each side releases the other at a random moment, which may be after the next introduction has begun.
func TestReleaseRacesWithIntroduction(t *testing.T) {
	eachWay(t, func(t *testing.T, _ string, a, b *process) {
		random := mathrand.New(mathrand.NewPCG(1, 2))
		var releases sync.WaitGroup
		for range 100 {
			ofB, ofA := introduce(a, b)
			sendAndCheck(a, ofB, b, ofA, 100)
			sendAndCheck(b, ofA, a, ofB, 100)
			for p, peer := range map[*process]int{a: ofB, b: ofA} {
				if pause := time.Duration(random.IntN(300)-150) * time.Microsecond; pause < 0 {
					p.release(peer)
				} else {
					releases.Go(func() { time.Sleep(pause); p.release(peer) })
				}
			}
			time.Sleep(time.Duration(random.IntN(300)-150) * time.Microsecond)
		}
		releases.Wait()
		both(a.awaitAlone, b.awaitAlone)
	})
}

type usage struct{ descriptors, mappings, goroutines, heap int }

func currentUsage() usage {
	descriptors, _ := os.ReadDir("/proc/self/fd")
	maps, _ := os.ReadFile("/proc/self/maps")
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return usage{len(descriptors), bytes.Count(maps, []byte("\n")), runtime.NumGoroutine(), int(stats.HeapAlloc)}
}

func TestRemovedPeersLeaveNothing(t *testing.T) {
	eachWay(t, func(t *testing.T, _ string, a, b *process) {
		if strings.Contains(t.Name(), "encrypted") {
			return // it only takes longer
		}
		highest := 0
		rounds := func(n int) usage {
			for range n {
				ofB, ofA := introduce(a, b)
				sendAndCheck(a, ofB, b, ofA, 100)
				a.release(ofB)
				b.release(ofA)
				both(a.awaitAlone, b.awaitAlone)
				highest = max(highest, ofB)
			}
			return currentUsage()
		}
		before, after := rounds(300), rounds(200)
		// The runtime maps a stack for each new thread.
		grown := func() bool {
			return after.descriptors > before.descriptors+4 || after.mappings > before.mappings+20 || after.goroutines > before.goroutines+8 ||
				after.heap > before.heap+200<<10
		}
		// Nothing waits for the spare dials of the last rounds, which end on goroutines of their own. A leak stays.
		for limit := time.Now().Add(10 * time.Second); grown() && time.Now().Before(limit); after = currentUsage() {
			time.Sleep(10 * time.Millisecond)
		}
		if grown() || highest > 260 {
			t.Errorf("200 rounds have gone from %+v to %+v, and the highest index is %d", before, after, highest)
		}
	})
}
