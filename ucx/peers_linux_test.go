package ucx

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var peerRounds = flag.Int("peers", 100, "how many peers come and go while leaks are measured")

// peerVariable makes the test binary a peer of the listener at this address.
const peerVariable = "UCX_TEST_PEER"

func TestMain(m *testing.M) {
	if address := os.Getenv(peerVariable); address != "" {
		runPeer(address)
		return
	}
	m.Run()
}

// runPeer sends "last" and a region's key. For each key that it is then sent, it writes that region over and over.
func runPeer(address string) {
	ctx, w, memory := context.Background(), must(NewWorker()), bytes.Repeat([]byte{1}, 4<<20)
	e := must(w.Dial(ctx, address, testSecret))
	key := must(w.Register(memory, ReadOnly)).Key()
	err := errors.Join(e.Send(ctx, 1, []byte("last")), e.Send(ctx, 2, binary.LittleEndian.AppendUint64(nil, uint64(key))))
	for err == nil {
		key = Key(binary.LittleEndian.Uint64(must(e.Recv(ctx, 2, nil)).Data))
		for err = e.Put(ctx, key, 0, memory); err == nil; err = e.Put(ctx, key, 0, memory) {
			_ = e.Send(ctx, 3, nil) // the next Put fails too
		}
		err = e.Send(ctx, 4, fmt.Append(nil, err))
	}
}

// startPeer returns a process that runs runPeer, its connection and its key.
func startPeer(t *testing.T, l *Listener) (*os.Process, *Endpoint, Key) {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), peerVariable+"="+l.Addr().String()), os.Stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	e := must(l.Accept(t.Context()))
	return cmd.Process, e, Key(binary.LittleEndian.Uint64(must(e.Recv(t.Context(), 2, nil)).Data))
}

// stop returns once the process has stopped.
func stop(p *os.Process) {
	_ = p.Signal(syscall.SIGSTOP)
	_, _ = syscall.Wait4(p.Pid, nil, syscall.WUNTRACED, nil)
}

func TestAPeerThatDies(t *testing.T) {
	eachLane(t, func(t *testing.T, _ string) {
		l := newListener(t)
		other, ofOther := dial(t, newWorker(t), l)
		process, e, key := startPeer(t, l)
		stop(process)
		var waiting sync.WaitGroup
		for _, call := range []func() error{
			func() error { _, err := e.Recv(t.Context(), 9, nil); return err },
			func() error { return e.Send(t.Context(), 9, make([]byte, 1<<20)) },
			func() error { return e.Get(t.Context(), key, 0, make([]byte, 1<<20)) },
			func() error { return e.Put(t.Context(), key, 0, make([]byte, 1<<20)) },
		} {
			waiting.Go(func() { wantError(t, call(), ErrPeerLost, "the peer on ") })
		}
		wantError(t, e.Get(soon(t, 10*time.Millisecond), key, 0, make([]byte, 8)), context.DeadlineExceeded, "")
		_ = process.Kill()
		waiting.Wait()
		wantMessage(t, e, AnyTag, Message{1, []byte("last")})
		wantError(t, e.Close(), ErrPeerLost, "")
		wantError(t, other.Send(t.Context(), 0, []byte("alive")), nil, "")
		wantMessage(t, ofOther, 0, Message{0, []byte("alive")})
	})
}

// The peer is stopped, most likely within a Put.
func TestAClosedRegionIsOutOfAStoppedPeersReach(t *testing.T) {
	eachLane(t, func(t *testing.T, _ string) {
		l := newListener(t)
		process, e, _ := startPeer(t, l)
		memory := make([]byte, 4<<20)
		region := must(l.w.Register(memory, ReadWrite))
		wantError(t, e.Send(t.Context(), 2, binary.LittleEndian.AppendUint64(nil, uint64(region.Key()))), nil, "")
		must(e.Recv(t.Context(), 3, nil))
		stop(process)
		wantError(t, region.Close(), nil, "")
		clear(memory)
		_ = process.Signal(syscall.SIGCONT)
		if said := string(must(e.Recv(t.Context(), 4, nil)).Data); !strings.HasPrefix(said, ErrAccess.Error()) || bytes.Contains(memory, []byte{1}) {
			t.Errorf("the memory has changed, or the peer's error is wrong: %s", said)
		}
	})
}

// Each peer is a new worker. Every other one drops its link with no word, as one that dies does.
func TestPeersComeAndGoWithoutLeaks(t *testing.T) {
	for _, lanes := range []string{"shm,rdma,tcp", "tcp"} {
		t.Run(lanes, func(t *testing.T) {
			t.Setenv("GOMPI_LANES", lanes)
			l := newListener(t)
			key := must(l.w.Register(make([]byte, 100<<10), ReadOnly)).Key()
			visit := func(abrupt bool) {
				w := must(NewWorker())
				e := must(w.Dial(t.Context(), l.Addr().String(), testSecret))
				wantError(t, errors.Join(e.Send(t.Context(), 1, make([]byte, 10<<10)), e.Get(t.Context(), key, 0, make([]byte, 100<<10))), nil, "")
				if abrupt {
					e.remove()
				}
				wantError(t, w.Close(), nil, "")
			}
			serve := func() {
				e := must(l.Accept(t.Context()))
				if _, err := e.Recv(t.Context(), 2, nil); !errors.Is(err, ErrPeerClosed) && !errors.Is(err, ErrPeerLost) {
					t.Errorf("the server gets %v", err)
				}
				e.Close() // with a message that was never received
			}
			rounds := func(peers, atOnce int) usage {
				for range peers / atOnce {
					var running sync.WaitGroup
					for i := range atOnce {
						running.Go(func() { visit(i%2 == 0) })
						running.Go(serve)
					}
					running.Wait()
				}
				return currentUsage()
			}
			// The first round is the widest, so that the pools of buffers need not grow later.
			before, after := rounds(40, 40), rounds(*peerRounds, 4)
			t.Logf("%d peers: from %+v to %+v", *peerRounds, before, after)
			// Handshakes may still be ending, and the runtime maps a stack for each new thread.
			if after.descriptors > before.descriptors+10 || after.mappings > before.mappings+40 || after.goroutines > before.goroutines+20 || after.heap > before.heap+512<<10 {
				t.Error("something has leaked")
			}
		})
	}
}
