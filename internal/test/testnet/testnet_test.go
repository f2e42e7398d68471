package testnet

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, h *Host, name string, args ...string) string {
	t.Helper()
	out, err := h.Run(name, args...)
	must(t, err)
	return strings.TrimSpace(out)
}

// sink discards what it is sent on port 7 of the host.
func sink(t *testing.T, h *Host) {
	var l net.Listener
	must(t, h.Do(func() (err error) { l, err = net.Listen("tcp", ":7"); return err }))
	t.Cleanup(func() { l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(io.Discard, conn); conn.Close() }()
		}
	}()
}

func dial(from *Host, to netip.Addr, limit time.Duration) (conn net.Conn, err error) {
	err = from.Do(func() (err error) {
		conn, err = net.DialTimeout("tcp", netip.AddrPortFrom(to, 7).String(), limit)
		return err
	})
	return conn, err
}

func TestFaults(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{Hosts: 2, Links: 2, Family: DualStack, Decoys: true})
	a, b := c.Hosts[0], c.Hosts[1]
	sink(t, b)
	reaches := func(from *Host, to netip.Addr) {
		t.Helper()
		conn, err := dial(from, to, startLimit)
		must(t, err)
		conn.Close()
	}
	hangs := func(to netip.Addr) {
		t.Helper()
		var timeout net.Error
		if _, err := dial(a, to, 50*time.Millisecond); !errors.As(err, &timeout) || !timeout.Timeout() {
			t.Fatalf("dialling %s: %v, want a timeout", to, err)
		}
	}
	refused := func(to netip.Addr) {
		t.Helper()
		if _, err := dial(a, to, startLimit); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Fatalf("dialling %s: %v, want a refusal", to, err)
		}
	}
	for link := range 2 {
		reaches(a, b.Addr(link))
		reaches(a, b.Addr6(link))
	}
	hangs(netip.MustParseAddr("10.99.0.2"))
	refused(netip.MustParseAddr("172.17.0.1")) // a's own docker0

	must(t, c.Partition(a, b))
	hangs(b.Addr(1))
	hangs(b.Addr6(0))
	reaches(c.Head, b.Addr(0))
	must(t, c.Heal())
	must(t, c.Reset(a, b))
	refused(b.Addr(0))
	must(t, c.Heal())
	must(t, c.Isolate(a))
	hangs(c.Head.Addr(0))
	must(t, c.Heal())

	must(t, b.Unplug(1))
	hangs(b.Addr(1))
	reaches(a, b.Addr(0))
	must(t, b.Plug(1))
	reaches(a, b.Addr(1))
}

func TestSSH(t *testing.T) {
	t.Parallel()
	hidden := t.TempDir()
	must(t, os.WriteFile(filepath.Join(hidden, "app"), nil, 0o600))
	c := Start(t, Options{Hosts: 2, Family: IPv6, SSH: true, Hide: []string{hidden}})
	if got, want := run(t, c.Head, "ssh", "node2."+Domain, "uname -n; echo $HOME; ls", hidden), "node2\n"+HomeDir; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	ls := c.Head.Command("ls")
	ls.Dir = hidden
	if out, err := ls.Output(); string(out) != "app\n" {
		t.Errorf("the head sees %q, %v", out, err)
	}
	must(t, c.Hosts[0].StopSSH())
	if _, err := c.Head.Run("ssh", "node1", "true"); err == nil || !strings.Contains(err.Error(), "refused") {
		t.Errorf("with sshd stopped: %v", err)
	}
	must(t, c.Hosts[0].StartSSH())
	if got := run(t, c.Hosts[1], "ssh", "node1", "uname -n"); got != "node1" {
		t.Errorf("node2 reached %q", got)
	}
}

func TestCrashEndsEveryProcess(t *testing.T) {
	t.Parallel()
	h := Start(t, Options{Hosts: 1}).Hosts[0]
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	orphan := h.Command("sh", "-c", "read line <&3 &")
	orphan.Stdout, orphan.ExtraFiles = w, []*os.File{r}
	must(t, orphan.Run())
	w.Close()
	if found, err := h.Processes(); len(found) != 1 {
		t.Errorf("processes: %v, %v; want the orphan alone", found, err)
	}
	must(t, h.Crash())
	_, err = io.ReadAll(r) // the orphan holds the other end
	must(t, err)
	if _, err := h.Run("true"); err == nil {
		t.Error("a crashed host ran a program")
	}
}

func TestSlurm(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{Hosts: 2, Slurm: true})
	got := strings.Fields(run(t, c.Head, "srun", "-N2", "-n4", "--ntasks-per-node=2", "uname", "-n"))
	slices.Sort(got)
	if want := []string{"node1", "node1", "node2", "node2"}; !slices.Equal(got, want) {
		t.Errorf("tasks ran on %v, want %v", got, want)
	}
}
