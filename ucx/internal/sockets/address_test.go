package sockets

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/base/setting"
)

func TestInterfaceList(t *testing.T) {
	const up = net.FlagUp | net.FlagRunning
	for _, c := range []struct {
		list, addrs string
		flags       net.Flags
		want        string
	}{
		{"", "10.0.0.1/8 fe80::1/64 fd00::1/64", up, "[10.0.0.1/8 fd00::1/64]"},
		{"ib0, eth0", "10.0.0.1/8", up, "[10.0.0.1/8]"},
		{"eth*", "10.0.0.1/8", up, "[10.0.0.1/8]"},
		{"fd00::/8", "10.0.0.1/8 fd00::1/64", up, "[fd00::1/64]"},
		{"10.0.0.2", "10.0.0.1/8 10.0.0.2/8", up, "[10.0.0.2/8]"},
		{"^docker0,10.0.0.0/24", "10.0.0.1/8 10.1.0.1/8", up, "[10.1.0.1/8]"},
		{"^lo,^eth0", "10.0.0.1/8", up, "the interface list leaves it out"},
		{"eth", "10.0.0.1/8", up, "the interface list leaves it out"},
		{"", "10.0.0.1/8", 0, "it is down"},
		{"", "10.0.0.1/8", net.FlagUp, "it has no carrier"},
		{"", "", up, "it has no address"},
		{"", "fe80::1/64", up, "it has only link-local addresses"},
	} {
		f, err := setting.ParseFilter(c.list)
		if err != nil {
			t.Fatal(err)
		}
		var addrs []netip.Prefix
		for _, a := range strings.Fields(c.addrs) {
			addrs = append(addrs, netip.MustParsePrefix(a))
		}
		i := classify("eth0", c.flags, addrs, &f)
		got := i.Unusable
		if got == "" {
			got = fmt.Sprint(i.Addrs)
		}
		if got != c.want {
			t.Errorf("list %q, addresses %q: got %q, want %q", c.list, c.addrs, got, c.want)
		}
	}
}

// host makes addresses from "interface=CIDR=Mbit/s=distance" words.
func host(words string) (localAddrs []localAddress, encoded []listenAddress) {
	devices := map[string]uint16{}
	for _, word := range strings.Fields(words) {
		parts := strings.Split(word, "=")
		if devices[parts[0]] == 0 {
			devices[parts[0]] = uint16(len(devices) + 1)
		}
		a := localAddress{name: parts[0], network: netip.MustParsePrefix(parts[1])}
		a.addr, a.ifIndex = a.network.Addr(), devices[parts[0]]
		if len(parts) > 2 {
			_, _ = fmt.Sscan(parts[2], &a.mbits)
		}
		if len(parts) > 3 {
			_, _ = fmt.Sscan(parts[3], &a.distance)
		}
		localAddrs, encoded = append(localAddrs, a), append(encoded, a.listenAddress)
	}
	return localAddrs, encoded
}

func TestChoiceOfAddresses(t *testing.T) {
	const lo = "loopback=127.0.0.1/8 "
	for _, c := range []struct {
		name, here, there string
		sameMachine       bool
		dial, via         string
	}{
		{"same node", lo + "eth0=10.0.0.1/24", lo + "eth0=10.0.0.1/24", true, "127.0.0.1", "loopback"},
		{"two names of one machine", lo + "eth0=10.0.0.1/24", lo + "eth0=10.0.0.1/24", false, "127.0.0.1", "loopback"},
		{"docker0", lo + "docker0=172.17.0.1/16 eth0=10.0.0.1/24", lo + "docker0=172.17.0.1/16 eth0=10.0.0.2/24", false, "10.0.0.2", "eth0"},
		{"dual stack is one rail", "eth0=10.0.0.1/24 eth0=fd00::1/64", "eth0=10.0.0.2/24 eth0=fd00::2/64", false, "10.0.0.2 fd00::2", "eth0"},
		{"fastest first", "eth0=10.0.0.1/24=1000 ib0=10.1.0.1/24=100000", "eth0=10.0.0.2/24=1000 ib0=10.1.0.2/24=100000", false, "10.1.0.2 10.0.0.2", "ib0 eth0"},
		{"nearest first", "ib0=10.0.0.1/24=9=22 ib1=10.1.0.1/24=9", "ib0=10.0.0.2/24=9 ib1=10.1.0.2/24=9=2", false, "10.1.0.2 10.0.0.2", "ib1 ib0"},
		{"speed before nearness", "eth0=10.0.0.1/24=8 ib0=10.1.0.1/24=9=255", "eth0=10.0.0.2/24=8 ib0=10.1.0.2/24=9=255", false, "10.1.0.2 10.0.0.2", "ib0 eth0"},
		{"neighbours first", "eth0=10.0.0.1/24", "wan=192.0.2.2/24=10000 eth0=10.0.0.2/24", false, "10.0.0.2 192.0.2.2", "eth0"},
		{"routed", "eth0=10.0.0.1/24", "eth0=10.0.1.2/24", false, "10.0.1.2", "the route to 10.0.1.2"},
	} {
		localAddrs, _ := host(c.here)
		_, peerAddrs := host(c.there)
		var dial, via []string
		for _, each := range candidates(localAddrs, peerAddrs, c.sameMachine) {
			dial = append(dial, each.addr.String())
		}
		for _, p := range predictPaths(localAddrs, peerAddrs, c.sameMachine) {
			via = append(via, p.local)
		}
		if strings.Join(dial, " ") != c.dial || strings.Join(via, " ") != c.via {
			t.Errorf("%s: dials %v via %v, want %s via %s", c.name, dial, via, c.dial, c.via)
		}
	}
}

func FuzzAddresses(f *testing.F) {
	localAddrs, encoded := host("loopback=127.0.0.1/8 eth0=10.0.0.1/24=1000 eth0=fd00::1/64")
	f.Add(encoded[2].appendTo(encoded[1].appendTo(nil)))
	f.Add(make([]byte, listenAddressSize+1))
	f.Add(make([]byte, listenAddressSize*(maxAddresses+1)))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		peerAddrs, err := decodeAddresses(encoded)
		if err != nil {
			return
		}
		var again []byte
		for _, e := range peerAddrs {
			again = e.appendTo(again)
		}
		paths := predictPaths(localAddrs, peerAddrs, false)
		if !bytes.Equal(again, encoded) || len(peerAddrs) > maxAddresses || len(paths) < 1 || len(paths) > maxRails {
			t.Errorf("%x decodes to %v, with the paths %v", encoded, peerAddrs, paths)
		}
	})
}
