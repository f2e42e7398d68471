package testnet

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"
)

// transfer returns how long 1 MiB takes to reach a sink.
func transfer(t *testing.T, from *Host, to netip.Addr) time.Duration {
	t.Helper()
	conn, err := dial(from, to, startLimit)
	must(t, err)
	defer conn.Close()
	start := time.Now()
	_, err = conn.Write(make([]byte, 1<<20))
	must(t, err)
	must(t, conn.(*net.TCPConn).CloseWrite())
	_, err = io.ReadAll(conn)
	must(t, err)
	return time.Since(start)
}

func TestShaping(t *testing.T) {
	t.Parallel()
	const rate, crawl = 80e6, 8 // at a crawl, a transfer would never end
	c := Start(t, Options{Hosts: 3, Family: DualStack, Racks: []int{0, 1, 0}, Uplink: rate})
	a, far, b := c.Hosts[0], c.Hosts[1], c.Hosts[2]
	for _, h := range c.Hosts {
		sink(t, h)
	}
	slow := func(what string, from *Host, to netip.Addr) {
		t.Helper()
		// Load can only make this slower.
		if took := transfer(t, from, to); took < 85*time.Millisecond {
			t.Errorf("%s: 1 MiB took %v at 80 Mbit/s", what, took)
		}
	}
	slow("uplink", a, far.Addr(0))
	slow("downlink", c.Head, far.Addr(0))
	must(t, c.ShapeUplink(0, crawl))
	transfer(t, a, b.Addr(0))
	must(t, c.ShapeUplink(0, 0))

	for what, shape := range map[string]func(int64) error{
		"sender":   func(rate int64) error { return a.Shape(0, rate) },
		"receiver": func(rate int64) error { return b.ShapeReceive(0, rate) },
		"pair":     func(rate int64) error { return c.ShapePair(a, b, 0, rate) },
	} {
		must(t, shape(0))
		must(t, shape(rate))
		slow(what, a, b.Addr(0))
		slow(what, a, b.Addr6(0))
		must(t, shape(crawl))
		must(t, shape(0))
		transfer(t, a, b.Addr(0))
	}
	must(t, c.ShapePair(a, far, 0, crawl))
	transfer(t, a, b.Addr(0))
}

func TestLoss(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{Hosts: 2, Links: 2})
	a, b := c.Hosts[0], c.Hosts[1]
	sink(t, b)
	must(t, b.Lose(1, 1))
	var timeout net.Error
	if _, err := dial(a, b.Addr(1), 50*time.Millisecond); !errors.As(err, &timeout) || !timeout.Timeout() {
		t.Fatalf("dialling over a cable that loses all: %v, want a timeout", err)
	}
	transfer(t, a, b.Addr(0))
	must(t, b.Lose(1, 0.02))
	if rules := run(t, c.fabric, "nft", "list", "ruleset"); strings.Count(rules, "<= 19999 drop") != 2 {
		t.Errorf("the rules for 2%%:\n%s", rules)
	}
	must(t, b.Lose(1, 0))
	transfer(t, a, b.Addr(1))
}
