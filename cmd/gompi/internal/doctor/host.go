package doctor

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/cmd/gompi/internal/provenance"
	"github.com/gompi/gompi/cmd/gompi/internal/result"
	"github.com/gompi/gompi/internal/base/version"
	"github.com/gompi/gompi/ucx"
)

// host is what a node says of itself.
type host struct {
	Host       result.Host
	Facts      map[string]string
	Interfaces []netInterface
	Notes      []string
}

// netInterface is an interface that the lanes may use, and where the node's agent listens on it.
type netInterface struct {
	Name          string
	Subnet        netip.Prefix
	Listens       netip.AddrPort
	MTU           int
	BitsPerSecond int64
}

func (a *agent) describeHost() (*host, error) {
	h := &host{Host: provenance.Host(a.world), Facts: provenance.Settings()}
	h.Facts["gompi's release"], h.Facts["Go's version"], h.Facts["the kernel"] = version.String(), runtime.Version(), h.Host.Kernel
	for name, resource := range map[string]int{
		"open files (ulimit -n)": unix.RLIMIT_NOFILE, "locked memory (ulimit -l)": unix.RLIMIT_MEMLOCK,
		"address space (ulimit -v)": unix.RLIMIT_AS, "data (ulimit -d)": unix.RLIMIT_DATA, "stack (ulimit -s)": unix.RLIMIT_STACK,
		"file size (ulimit -f)": unix.RLIMIT_FSIZE, "processor time (ulimit -t)": unix.RLIMIT_CPU,
	} {
		h.Facts["the limit on "+name] = limit(resource)
	}
	lanes, err := ucx.Probe()
	if err != nil {
		return nil, err
	}
	var usable []string
	for _, l := range lanes {
		if l.Unusable == nil {
			usable = append(usable, l.Name)
		}
	}
	h.Facts["the list of usable lanes"] = strings.Join(usable, ",")
	if a.job.Info.OneMachine { // its nodes talk over loopback
		return h, nil
	}
	return h, a.listen(h)
}

// limit returns a soft limit in the unit that ulimit shows.
func limit(resource int) string {
	var l unix.Rlimit
	err := unix.Getrlimit(resource, &l)
	switch {
	case err != nil:
		return "unknown"
	case l.Cur >= math.MaxInt64:
		return "unlimited"
	case resource == unix.RLIMIT_NOFILE || resource == unix.RLIMIT_CPU:
		return fmt.Sprint(l.Cur)
	case resource == unix.RLIMIT_MEMLOCK && l.Cur >= 1<<30:
		return "1 GiB or more" // some systems derive it from the host's memory
	}
	return fmt.Sprint(l.Cur>>10, " KiB")
}

// listen listens on one address of each interface that the lanes may use.
func (a *agent) listen(h *host) error {
	interfaces, err := ucx.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Unusable != nil || i.Loopback {
			continue
		}
		prefix := i.Addrs[max(slices.IndexFunc(i.Addrs, func(p netip.Prefix) bool { return p.Addr().Is4() }), 0)]
		if same := slices.IndexFunc(h.Interfaces, func(o netInterface) bool { return o.Subnet == prefix.Masked() }); same >= 0 {
			h.Notes = append(h.Notes, fmt.Sprintf("%s is not measured by itself, because it is on the subnet of %s", i.Name, h.Interfaces[same].Name))
			continue
		}
		details, err := net.InterfaceByName(i.Name)
		if err != nil {
			return err
		}
		port, err := a.rails.Listen(prefix.Addr())
		if errors.Is(err, unix.EADDRNOTAVAIL) { // as the lanes do, with an address that is not ready
			h.Notes = append(h.Notes, fmt.Sprintf("%s is not measured: %v", i.Name, err))
			continue
		} else if err != nil {
			return fmt.Errorf("cannot listen on %s: %w", i.Name, err)
		}
		h.Interfaces = append(h.Interfaces, netInterface{i.Name, prefix.Masked(), netip.AddrPortFrom(prefix.Addr(), port), details.MTU, i.BitsPerSecond})
	}
	return nil
}
