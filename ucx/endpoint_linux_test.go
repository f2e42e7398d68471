package ucx

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/ucx/worker"
)

const testSecret = "what both of them know"

var testSizes = []int{0, 8, 5000, 40 << 10, 3 << 20}

// eachLane runs a test under the settings that lead two workers of one host to each lane.
func eachLane(t *testing.T, test func(t *testing.T, lane string)) {
	for _, way := range []struct{ name, lane, lanes, encrypt string }{
		{"shm", "shm", "", "0"}, {"tcp", "tcp", "tcp", "0"}, {"encrypted", "tcp", "tcp", "1"}, {"rdma", "rdma", "rdma", "0"},
	} {
		t.Run(way.name, func(t *testing.T) {
			t.Setenv("GOMPI_LANES", way.lanes)
			t.Setenv("GOMPI_ENCRYPT", way.encrypt)
			test(t, way.lane)
		})
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newWorker(t *testing.T) *Worker {
	t.Setenv("GOMPI_IFACE", "lo")
	t.Setenv("GOMPI_WAIT", "sleep")
	w := must(NewWorker())
	t.Cleanup(func() { w.Close() })
	return w
}

func newListener(t *testing.T) *Listener { return must(newWorker(t).Listen("127.0.0.1:0", testSecret)) }

func dial(t *testing.T, w *Worker, l *Listener) (client, server *Endpoint) {
	return must(w.Dial(t.Context(), l.Addr().String(), testSecret)), must(l.Accept(t.Context()))
}

func newPair(t *testing.T) (client, server *Endpoint) { return dial(t, newWorker(t), newListener(t)) }

func random(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

func wantError(t *testing.T, err, want error, text string) {
	t.Helper()
	if !errors.Is(err, want) || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("the error is %v; want %v with %q", err, want, text)
	}
}

func wantMessage(t *testing.T, e *Endpoint, tag int, want Message) {
	t.Helper()
	if m, err := e.Recv(t.Context(), tag, nil); err != nil || m.Tag != want.Tag || !bytes.Equal(m.Data, want.Data) {
		t.Errorf("got %d bytes with tag %d, and %v; want %d others with tag %d", len(m.Data), m.Tag, err, len(want.Data), want.Tag)
	}
}

func soon(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestMessages(t *testing.T) {
	eachLane(t, func(t *testing.T, want string) {
		a, b := newPair(t)
		for _, e := range []*Endpoint{a, b} {
			if lane, why := e.Lane(); lane != want || !strings.Contains(why, "lowest latency") || want != "shm" && !strings.Contains(why, "shm: GOMPI_LANES leaves it out") {
				t.Errorf("the lane is %s, because %s", lane, why)
			}
		}
		for _, size := range testSizes {
			data, buf := random(size), make([]byte, 5000, 1<<20)
			both(func() { wantError(t, a.Send(t.Context(), size, data), nil, "") }, func() {
				m := must(b.Recv(t.Context(), AnyTag, buf))
				if m.Tag != size || !bytes.Equal(m.Data, data) || size > 0 && (&m.Data[0] == &buf[0]) != (size <= len(buf)) {
					t.Errorf("a message of %d bytes is wrong, or in the wrong place", size)
				}
			})
			a, b = b, a
		}
		for i, tag := range []int{1, math.MaxInt32, 1} {
			wantError(t, a.Send(t.Context(), tag, []byte{byte(i)}), nil, "")
		}
		wantMessage(t, b, math.MaxInt32, Message{math.MaxInt32, []byte{1}})
		wantMessage(t, b, 1, Message{1, []byte{0}})
		wantMessage(t, b, AnyTag, Message{1, []byte{2}})
		if _, err := a.Recv(t.Context(), -2, nil); err == nil || a.Send(t.Context(), AnyTag, nil) == nil || a.Send(t.Context(), math.MaxInt32+1, nil) == nil {
			t.Error("a tag out of range is accepted")
		}
	})
}

func TestConnectionsOfTheSameWorkersAreApart(t *testing.T) {
	eachLane(t, func(t *testing.T, _ string) {
		w, l := newWorker(t), newListener(t)
		a1, b1 := dial(t, w, l)
		a2, b2 := dial(t, w, l)
		wantError(t, errors.Join(a1.Send(t.Context(), 0, []byte("1")), a2.Send(t.Context(), 0, []byte("2"))), nil, "")
		wantMessage(t, b2, AnyTag, Message{0, []byte("2")})
		wantError(t, errors.Join(a2.Close(), b2.Close(), l.Close(), a1.Send(t.Context(), 0, []byte("3"))), nil, "")
		wantMessage(t, b1, AnyTag, Message{0, []byte("1")})
		wantMessage(t, b1, AnyTag, Message{0, []byte("3")})
	})
}

func TestAContextWithdrawsACall(t *testing.T) {
	eachLane(t, func(t *testing.T, _ string) {
		a, b := newPair(t)
		_, err := b.Recv(soon(t, time.Millisecond), 1, nil)
		wantError(t, err, context.DeadlineExceeded, "")
		wantError(t, a.Send(soon(t, time.Millisecond), 1, random(1<<20)), context.DeadlineExceeded, "")
		wantError(t, errors.Join(a.Send(t.Context(), 1, []byte("next")), a.Send(t.Context(), 2, nil)), nil, "")
		wantMessage(t, b, 2, Message{Tag: 2})
		wantMessage(t, b, 1, Message{1, []byte("next")})
	})
}

func TestCloseDeliversWhatWasSent(t *testing.T) {
	eachLane(t, func(t *testing.T, _ string) {
		a, b := newPair(t)
		short, long := random(10<<10), random(4<<20)
		var waiting sync.WaitGroup
		waiting.Go(func() { _, err := a.Recv(t.Context(), 9, nil); wantError(t, err, ErrClosed, "") })
		waiting.Go(func() { _, err := b.Recv(t.Context(), 9, nil); wantError(t, err, ErrPeerClosed, "") })
		waiting.Go(func() { wantMessage(t, b, 2, Message{2, long}) })
		for range 100 {
			wantError(t, a.Send(t.Context(), 1, short), nil, "")
		}
		wantError(t, errors.Join(a.Send(t.Context(), 2, long), a.w.Close()), nil, "")
		waiting.Wait()
		for range 100 {
			wantMessage(t, b, AnyTag, Message{1, short})
		}
		wantError(t, b.Send(t.Context(), 0, nil), ErrPeerClosed, "")
		wantError(t, b.Get(t.Context(), 1, 0, nil), ErrPeerClosed, "")
		wantError(t, a.Send(t.Context(), 0, nil), ErrClosed, "")
		wantError(t, errors.Join(b.Close(), b.Close(), a.Close()), nil, "")
		_, err := a.w.Listen("127.0.0.1:0", testSecret)
		wantError(t, err, ErrClosed, "")
	})
}

func TestRemoteAccess(t *testing.T) {
	eachLane(t, func(t *testing.T, _ string) {
		a, b := newPair(t)
		ctx, memory := t.Context(), make([]byte, 3<<20+3)
		region, constant := must(b.w.Register(memory, ReadWrite)), must(b.w.Register([]byte("constant"), ReadOnly))
		for _, size := range testSizes {
			data, back := random(size), make([]byte, size)
			wantError(t, errors.Join(a.Put(ctx, region.Key(), 3, data), a.Get(ctx, region.Key(), 3, back)), nil, "")
			if !bytes.Equal(back, data) {
				t.Errorf("%d bytes come back wrong", size)
			}
			wantError(t, a.Put(ctx, region.Key(), len(memory)-size+1, data), ErrAccess, "not all within")
			wantError(t, a.Put(ctx, region.Key()+1, 0, data), ErrAccess, "no region")
			wantError(t, a.Put(ctx, constant.Key(), 0, data), ErrAccess, "read-only")
			wantError(t, a.Get(ctx, region.Key(), -1, back), ErrAccess, "not all within")
		}
		var origins sync.WaitGroup
		for i := range 8 {
			origins.Go(func() {
				data, back := bytes.Repeat([]byte{byte(i)}, 300<<10), make([]byte, 300<<10)
				if err := errors.Join(a.Put(ctx, region.Key(), i*len(data), data), a.Get(ctx, region.Key(), i*len(data), back)); err != nil || !bytes.Equal(back, data) {
					t.Errorf("origin %d gets other data, or %v", i, err)
				}
			})
		}
		origins.Wait()
		wantError(t, region.Close(), nil, "")
		if memory[7*300<<10] != 7 {
			t.Error("the data is not in the region's memory")
		}
		wantError(t, a.Get(ctx, region.Key(), 0, nil), ErrAccess, "no region")
		word := make([]byte, 4)
		if err := a.Get(ctx, constant.Key(), 4, word); err != nil || string(word) != "tant" {
			t.Errorf("got %q, %v", word, err)
		}
	})
}

// The contexts end at every stage of an access. No reply may be left, or be taken for another.
func TestCancelledAccessesLeaveTheConnectionWhole(t *testing.T) {
	eachLane(t, func(t *testing.T, _ string) {
		a, b := newPair(t)
		source, sink := random(1<<20), make([]byte, 1<<20)
		from, to := must(b.w.Register(source, ReadOnly)), must(b.w.Register(sink, ReadWrite))
		for i := range 60 {
			got := make([]byte, []int{8, 40 << 10, 1 << 20}[i%3])
			limit := time.Duration(i*i) * time.Microsecond / 4
			err := a.Get(soon(t, limit), from.Key(), 0, got)
			if err == nil && !bytes.HasPrefix(source, got) {
				t.Errorf("access %d gets other data", i)
			}
			for _, err := range []error{err, a.Put(soon(t, limit), to.Key(), 0, got)} {
				if err != nil {
					wantError(t, err, context.DeadlineExceeded, "")
				}
			}
		}
		wantError(t, errors.Join(a.Put(t.Context(), to.Key(), 0, source), to.Close()), nil, "")
		if !bytes.Equal(sink, source) {
			t.Error("the last Put is not there")
		}
		a.engine.Do(func() {
			if a.engine.Claim(&a.in[replyContext], &worker.Transfer{Peer: worker.AnySource, Tag: worker.AnyTag}) != nil {
				t.Error("a late reply is still held")
			}
		})
	})
}

// A peer that has used up its credit can still reach memory, and close.
func TestRequestsPassUnreceivedMessages(t *testing.T) {
	t.Setenv("GOMPI_UNEXPECTED_LIMIT", "1M")
	eachLane(t, func(t *testing.T, _ string) {
		a, b := newPair(t)
		key, sent := must(b.w.Register(make([]byte, 4), ReadWrite)).Key(), 0
		for a.Send(soon(t, 50*time.Millisecond), 1, nil) == nil {
			sent++
		}
		back := make([]byte, 4)
		if err := errors.Join(a.Put(t.Context(), key, 0, []byte("word")), a.Get(t.Context(), key, 0, back), a.Close()); err != nil || string(back) != "word" {
			t.Errorf("after %d messages, got %q and %v", sent, back, err)
		}
		for range sent {
			wantMessage(t, b, AnyTag, Message{Tag: 1})
		}
	})
}

func TestMoreDiallersThanTheBacklog(t *testing.T) {
	const diallers = backlog + 20
	w, l, dialled := newWorker(t), newListener(t), make(chan bool, diallers)
	var running sync.WaitGroup
	for i := range diallers {
		running.Go(func() {
			e := must(w.Dial(t.Context(), l.Addr().String(), testSecret))
			dialled <- true
			wantError(t, e.Send(t.Context(), i, nil), nil, "")
			wantMessage(t, e, AnyTag, Message{Tag: i})
		})
	}
	for range backlog {
		<-dialled
	}
	for range diallers {
		e := must(l.Accept(t.Context()))
		wantError(t, e.Send(t.Context(), must(e.Recv(t.Context(), AnyTag, nil)).Tag, nil), nil, "")
	}
	running.Wait()
}

func TestDialling(t *testing.T) {
	w, l := newWorker(t), newListener(t)
	dial := func(w *Worker, ctx context.Context, address fmt.Stringer, secret string) error {
		_, err := w.Dial(ctx, address.String(), secret)
		return err
	}
	wantText := func(err error, text string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), testSecret) {
			t.Errorf("the error is %v; want one with %q", err, text)
		}
	}
	wantError(t, dial(w, t.Context(), l.Addr(), testSecret+"!"), ErrSecret, l.Addr().String())
	wantText(dial(w, t.Context(), l.Addr(), "short"), "at least 16")
	wantText(dial(l.w, t.Context(), l.Addr(), testSecret), "its own listener")
	t.Setenv("GOMPI_ENCRYPT", "1")
	wantText(dial(newWorker(t), t.Context(), l.Addr(), testSecret), "GOMPI_ENCRYPT")
	t.Setenv("GOMPI_ENCRYPT", "0")
	t.Setenv("GOMPI_LANES", "tcp")
	onlyTCP := newListener(t)
	t.Setenv("GOMPI_LANES", "shm")
	wantText(dial(newWorker(t), t.Context(), onlyTCP.Addr(), testSecret), "no lane reaches the peer")
	_, err := l.Accept(soon(t, 10*time.Millisecond))
	wantError(t, err, context.DeadlineExceeded, "")

	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	wantError(t, dial(w, soon(t, 10*time.Millisecond), silent.Addr(), testSecret), context.DeadlineExceeded, "")

	// A stranger that says nothing holds nobody up, and a secret from a file has its line's end.
	defer must(net.Dial("tcp", l.Addr().String())).Close()
	unaccepted := must(w.Dial(t.Context(), l.Addr().String(), testSecret+"\r\n"))
	l.Close()
	if _, err := unaccepted.Recv(t.Context(), 0, nil); !errors.Is(err, ErrPeerClosed) && !errors.Is(err, ErrPeerLost) {
		t.Errorf("a connection that was never accepted gives %v", err)
	}
	_, err = l.Accept(t.Context())
	wantError(t, err, ErrClosed, "")
}
