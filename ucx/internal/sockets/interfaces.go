package sockets

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/internal/base/setting"
)

// Interface is one of this host's network interfaces.
type Interface struct {
	Name string
	// Addrs are the addresses that lanes may use or, if there are none, all
	// that it has.
	Addrs []netip.Prefix
	// Mbits is the speed that the driver reports, or 0.
	Mbits int
	// Distance is 0 unless this process is bound to other NUMA nodes than the interface's.
	Distance int
	// Loopback marks the interface that joins ranks of one machine. It serves
	// them whatever Options.Iface says.
	Loopback bool
	// Unusable says why other hosts cannot reach this one through it, or is empty.
	Unusable string
}

// Interfaces lists this host's interfaces, with the reason for each that the
// lanes would not use under o.
func Interfaces(o Options) ([]Interface, error) {
	f, err := setting.ParseFilter(o.Iface)
	if err != nil {
		return nil, err
	}
	all, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("listing network interfaces: %w", err)
	}
	list := make([]Interface, len(all))
	for i, each := range all {
		addrs, _ := each.Addrs() // one that has just vanished has none
		list[i] = classify(each.Name, each.Flags, prefixes(addrs), &f)
		if list[i].Unusable == "" && !list[i].Loopback && hasLinux && !o.Portable {
			list[i].Mbits = reportedSpeed(each.Name)
			list[i].Distance = locality.DeviceDistance("class/net/" + each.Name)
		}
	}
	return list, nil
}

func prefixes(addrs []net.Addr) []netip.Prefix {
	var list []netip.Prefix
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			list = append(list, prefix)
		}
	}
	return list
}

// classify decides whether the lanes may use an interface, and which of its addresses.
func classify(name string, flags net.Flags, addrs []netip.Prefix, f *setting.Filter) Interface {
	i := Interface{Name: name, Addrs: addrs, Loopback: flags&net.FlagLoopback != 0}
	routable := slices.DeleteFunc(slices.Clone(addrs), func(p netip.Prefix) bool {
		return p.Addr().Is6() && p.Addr().IsLinkLocalUnicast()
	})
	allowed := slices.DeleteFunc(slices.Clone(routable), func(p netip.Prefix) bool { return !f.Allows(name, p.Addr()) })
	switch {
	case flags&net.FlagUp == 0:
		i.Unusable = "it is down"
	case flags&net.FlagRunning == 0:
		i.Unusable = "it has no carrier"
	case len(addrs) == 0:
		i.Unusable = "it has no address"
	case len(routable) == 0:
		i.Unusable = "it has only link-local addresses"
	case len(allowed) == 0:
		i.Unusable = "the interface list leaves it out"
	default:
		i.Addrs = allowed
	}
	return i
}

func reportedSpeed(name string) int {
	text, _ := os.ReadFile("/sys/class/net/" + name + "/speed") // virtual devices have none
	mbits, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return max(mbits, 0)
}

// localAddress is a local address that peers may dial.
type localAddress struct {
	listenAddress
	name    string // of its interface
	network netip.Prefix
}

const loopbackName = "loopback"

// chooseAddresses returns where to listen. Loopback comes first.
func chooseAddresses(o Options, oneMachine bool) ([]localAddress, error) {
	loopback := localAddress{name: loopbackName, listenAddress: listenAddress{addr: netip.AddrFrom4([4]byte{127, 0, 0, 1})}}
	if oneMachine && o.Iface == "" {
		return []localAddress{loopback}, nil
	}
	list, err := Interfaces(o)
	if err != nil {
		return nil, err
	}
	chosen := []localAddress{loopback}
	var reasons []string
	for number, i := range list {
		if i.Unusable != "" {
			reasons = append(reasons, i.Name+": "+i.Unusable)
			continue
		}
		if first := i.Addrs[0].Addr(); i.Loopback && first.IsLoopback() {
			chosen[0].addr = first
		}
		for _, p := range i.Addrs {
			if !oneMachine && !p.Addr().IsLoopback() && len(chosen) < maxAddresses {
				chosen = append(chosen, localAddress{listenAddress{addr: p.Addr(), ifIndex: uint16(number + 1), mbits: uint32(i.Mbits), distance: uint8(i.Distance)}, i.Name, p})
			}
		}
	}
	f, _ := setting.ParseFilter(o.Iface) // Interfaces has checked it
	if len(reasons) == len(list) && (!oneMachine || !f.Excludes()) {
		return nil, fmt.Errorf("no network interface is usable with the list %q (%s)", o.Iface, strings.Join(reasons, "; "))
	}
	return chosen, nil
}
