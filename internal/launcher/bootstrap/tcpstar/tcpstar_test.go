package tcpstar

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/launcher/bootstrap/exchange"
	"github.com/gompi/gompi/internal/launcher/resume"
)

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

// freePort returns a loopback port that nothing listens on. Linux lets the test
// keep it from other processes meanwhile.
func freePort(t *testing.T) string {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	if runtime.GOOS == "linux" {
		t.Cleanup(func() { syscall.Close(fd) })
	} else {
		defer syscall.Close(fd)
	}
	bindErr := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	addr, nameErr := syscall.Getsockname(fd)
	if err := errors.Join(bindErr, nameErr, syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)); err != nil {
		t.Fatal(err)
	}
	return strconv.Itoa(addr.(*syscall.SockaddrInet4).Port)
}

// testRank is a rank that joins over loopback.
type testRank struct {
	Config
	ended  chan string
	joined sync.WaitGroup
	client *exchange.Client
	err    error
}

func newTestRank(port string, rank, size int) *testRank {
	r := &testRank{ended: make(chan string, 1)}
	r.Config = Config{rank: rank, size: size, host: "127.0.0.1", port: port, timeout: time.Minute, outage: time.Minute,
		exit: func(code int, cause string) { r.ended <- fmt.Sprint(code, " ", cause) }}
	return r
}

func (r *testRank) start() *testRank {
	r.joined.Go(func() { r.client, r.err = r.Join() })
	return r
}

func (r *testRank) wait() error {
	r.joined.Wait()
	return r.err
}

func waitJoined(t *testing.T, members ...*testRank) {
	t.Helper()
	for _, r := range members {
		if err := r.wait(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = r.client.Finalize() })
	}
}

func TestJoinIgnoresUnauthenticatedConnections(t *testing.T) {
	port := freePort(t)
	members := []*testRank{newTestRank(port, 0, 3).start()}
	wrongSecret := newTestRank(port, 1, 3)
	wrongSecret.key[0] = 1
	wantError(t, wrongSecret.start().wait(), "is not rank 0 of a job with this GOMPI_SECRET")
	for i := range resume.MaxStrangers + 50 {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if i%10 == 0 {
			_, _ = conn.Write(bytes.Repeat([]byte{0xff}, 100))
		}
	}
	members = append(members, newTestRank(port, 1, 3).start(), newTestRank(port, 2, 3).start())
	waitJoined(t, members...)

	var ranks sync.WaitGroup
	for rank, r := range members {
		ranks.Go(func() {
			for round := range 2 {
				_ = r.client.Put("k", fmt.Append(nil, rank, round))
				if err := r.client.Fence(); err != nil {
					t.Error(err)
				}
				next := (rank + 1) % len(members)
				if got, err := r.client.Get(next, "k"); string(got) != fmt.Sprint(next, round) {
					t.Errorf("rank %d, round %d: got %q, %v", rank, round, got, err)
				}
			}
		})
	}
	ranks.Wait()
	if a, b := members[0].client.Job(), members[2].client.Job(); a.Secret != b.Secret || a.Secret == members[0].key || a.ID != b.ID || len(a.ID) != 12 {
		t.Errorf("the jobs are %+v and %+v", a, b)
	}
	_ = members[0].client.Finalize()
	wantError(t, members[1].client.Fence(), "rank 0 has already called Finalize")
}

func TestAbortReachesAllRanks(t *testing.T) {
	port := freePort(t)
	members := []*testRank{newTestRank(port, 2, 3).start(), newTestRank(port, 1, 3).start(), newTestRank(port, 0, 3).start()}
	waitJoined(t, members...)
	members[0].client.Exchange.Abort(7, "no luck")
	for _, r := range members[1:] {
		if got := <-r.ended; got != "7 no luck" {
			t.Errorf("rank %d ended with %q", r.rank, got)
		}
	}
}

func TestJoinReportsMisconfiguration(t *testing.T) {
	for want, places := range map[string][][2]int{
		"WORLD_SIZE is 2 for rank 0 but 3 for rank 1": {{0, 2}, {1, 3}},
		"two processes have RANK=1":                   {{0, 3}, {1, 3}, {1, 3}},
	} {
		port := freePort(t)
		var members []*testRank
		for _, place := range places {
			members = append(members, newTestRank(port, place[0], place[1]).start())
		}
		for _, r := range members {
			wantError(t, r.wait(), want)
		}
	}
	port := freePort(t)
	waiting, plain := newTestRank(port, 0, 2), newTestRank(port, 1, 2)
	waiting.encrypt = true
	waiting.start()
	wantError(t, plain.start().wait(), "only one of the two has GOMPI_ENCRYPT set")
	encrypted := newTestRank(port, 1, 2)
	encrypted.encrypt = true
	waitJoined(t, waiting, encrypted.start())
	for rank, want := range []string{"missing: 1, 2", "rank 0 did not answer at 127.0.0.1:"} {
		r := newTestRank(freePort(t), rank, 3)
		r.timeout = 20 * time.Millisecond
		wantError(t, r.start().wait(), want)
	}
}
