package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/ucx/internal/optional"
	"github.com/gompi/gompi/ucx/verbs/internal/card"
)

// maxPorts bounds a rank's ports, since all its memory is registered with each.
const maxPorts = 4

// choosePorts returns the ports that a rank uses: those that the user lists, or else the nearest.
// They come fastest first, or in the user's order.
func choosePorts(library card.Library, s *setting.Settings) ([]card.Config, error) {
	filter, err := setting.ParseFilter(s.Iface)
	if err != nil {
		return nil, err
	}
	found, listErr := library.Ports()
	var chosen []card.Config
	var reasons []string
	wanted := s.VerbsPorts
	if wanted == nil {
		wanted = []setting.VerbsPort{{Device: "*", GID: -1}}
	}
	for _, w := range wanted {
		for _, info := range found {
			taken := slices.ContainsFunc(chosen, func(c card.Config) bool { return c.Name() == info.Name() })
			if taken || !w.Matches(info.Device, int(info.Number)) {
				continue
			}
			gid, ok := chooseGID(info.GIDs, w.GID, &filter)
			switch {
			case info.Unusable != "":
				reasons = append(reasons, info.Name()+": "+info.Unusable)
			case !ok:
				reasons = append(reasons, info.Name()+": it has no address that the settings allow")
			default:
				chosen = append(chosen, card.Config{PortInfo: info, GID: gid, TrafficClass: s.VerbsTrafficClass})
			}
		}
	}
	if len(chosen) == 0 {
		return nil, errNoPort(found, reasons, listErr, s.VerbsPorts != nil)
	}
	if s.VerbsPorts == nil {
		nearest := slices.MinFunc(chosen, func(a, b card.Config) int { return a.Distance - b.Distance }).Distance
		chosen = slices.DeleteFunc(chosen, func(c card.Config) bool { return c.Distance > nearest })
		slices.SortFunc(chosen, func(a, b card.Config) int { return cmp.Or(b.Gbits-a.Gbits, strings.Compare(a.Name(), b.Name())) })
	}
	return chosen[:min(len(chosen), maxPorts)], nil
}

func errNoPort(found []card.PortInfo, reasons []string, listErr error, listed bool) error {
	text := "no port is usable: " + strings.Join(reasons, "; ")
	switch {
	case listErr != nil:
		return fmt.Errorf("no port is usable: %w", explainPinning(listErr))
	case len(found) == 0:
		return optional.Absent("libibverbs finds no device")
	case !listed:
		return optional.Absent(text)
	case len(reasons) > 0:
		return errors.New(text)
	}
	var names []string
	for _, info := range found {
		names = append(names, info.Name())
	}
	return fmt.Errorf("GOMPI_VERBS_PORTS names none of this host's ports, which are %s", strings.Join(names, ", "))
}

// chooseGID returns the entry with this index or, for -1, the best that the filter allows. A RoCE port
// has an entry for each version and IP address, and the first is seldom one that crosses a router.
func chooseGID(table []card.GID, index int, filter *setting.Filter) (card.GID, bool) {
	allowed := slices.DeleteFunc(slices.Clone(table), func(g card.GID) bool {
		if index >= 0 {
			return int(g.Index) != index
		}
		return g.Protocol != card.InfiniBand && !filter.Allows(g.Interface, g.Addr())
	})
	if len(allowed) == 0 {
		return card.GID{}, false
	}
	rank := func(g card.GID) int {
		switch addr := g.Addr(); {
		case g.Protocol == card.InfiniBand:
			return 0
		case g.Protocol == card.RoCEv1:
			return 4
		case addr.IsLinkLocalUnicast():
			return 3
		case addr.Is4():
			return 1
		}
		return 2
	}
	return slices.MinFunc(allowed, func(a, b card.GID) int { return rank(a) - rank(b) }), true
}

// retryTerms returns the timeout and the count of a card.Path whose last retransmission comes no
// sooner than the failure timeout, so that any shorter outage is survived. A card retries at most
// seven times, at a fixed interval that is a power of two. The shortest that suffices is taken.
func retryTerms(failureTimeout time.Duration) (timeout, retries uint8) {
	const unit, mostRetries, shortest, longest = 4096 * time.Nanosecond, 7, 8, 31
	timeout = shortest
	for timeout < longest && mostRetries*(unit<<timeout) < failureTimeout {
		timeout++
	}
	interval := unit << timeout
	return timeout, uint8(min((failureTimeout-1)/interval+1, mostRetries))
}
