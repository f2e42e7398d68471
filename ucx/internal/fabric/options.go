package fabric

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"
)

// Options restrict a lane's sockets.
type Options struct {
	// Iface is a comma-separated list of interface names, name patterns,
	// addresses and CIDRs to use. After a leading ^ it lists those to avoid.
	// Empty allows all.
	Iface string
	// PortRange is LOW-HIGH, or one port, to listen on. Empty allows any.
	PortRange string
	// Portable avoids every call that only Linux has.
	Portable bool
}

// filter is a parsed Options.Iface.
type filter struct {
	exclude  bool
	names    []string
	networks []netip.Prefix
}

func parseFilter(list string) (filter, error) {
	var f filter
	list = strings.TrimSpace(list)
	if list == "" {
		return f, nil
	}
	f.exclude = list[0] == '^'
	for item := range strings.SplitSeq(list, ",") {
		item, excluded := strings.CutPrefix(strings.TrimSpace(item), "^")
		if excluded && !f.exclude {
			return f, fmt.Errorf("interface list %q: ^ must come first, and excludes the whole list", list)
		}
		if err := f.add(strings.TrimSpace(item)); err != nil {
			return f, fmt.Errorf("interface list %q: %w", list, err)
		}
	}
	return f, nil
}

func (f *filter) add(item string) error {
	if addr, err := netip.ParseAddr(item); err == nil {
		f.networks = append(f.networks, netip.PrefixFrom(addr, addr.BitLen()))
		return nil
	}
	if strings.Contains(item, "/") {
		network, err := netip.ParsePrefix(item)
		if err != nil {
			return fmt.Errorf("%q is not a CIDR such as 10.0.0.0/8", item)
		}
		f.networks = append(f.networks, network)
		return nil
	}
	if _, err := filepath.Match(item, ""); err != nil || item == "" {
		return fmt.Errorf("%q is not an interface name", item)
	}
	f.names = append(f.names, item)
	return nil
}

func (f *filter) empty() bool { return len(f.names)+len(f.networks) == 0 }

func (f *filter) allows(name string, addr netip.Addr) bool {
	listed := false
	for _, pattern := range f.names {
		matched, _ := filepath.Match(pattern, name) // checked by add
		listed = listed || matched
	}
	for _, network := range f.networks {
		listed = listed || network.Contains(addr)
	}
	return f.empty() || listed != f.exclude
}

// portRange is a parsed Options.PortRange. Its zero value is port 0, which
// lets the system choose.
type portRange struct{ low, high int }

func parsePortRange(text string) (portRange, error) {
	if strings.TrimSpace(text) == "" {
		return portRange{}, nil
	}
	first, last, ranged := strings.Cut(text, "-")
	if !ranged {
		last = first
	}
	low, lowErr := strconv.ParseUint(strings.TrimSpace(first), 10, 16)
	high, highErr := strconv.ParseUint(strings.TrimSpace(last), 10, 16)
	if lowErr != nil || highErr != nil || low == 0 || low > high {
		return portRange{}, fmt.Errorf("port range %q: want LOW-HIGH, from 1 to 65535", text)
	}
	return portRange{int(low), int(high)}, nil
}

// Check reports a malformed option.
func (o Options) Check() error {
	if _, err := parseFilter(o.Iface); err != nil {
		return err
	}
	_, err := parsePortRange(o.PortRange)
	return err
}
