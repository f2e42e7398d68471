//go:build amd64 || arm64

package memwatch

import (
	"bufio"
	"os"
	"strconv"
	"strings"
	"time"
)

// mappings looks addresses up in /proc/self/maps.
type mappings struct {
	// refused is the last mapping found not to be anonymous. It is believed for a second, since
	// looking costs as much as a registration, and a wrong refusal costs only speed.
	refused Range
	when    time.Time
}

// anonymousAround returns the whole of the mappings that hold r, if all are private and anonymous.
func (m *mappings) anonymousAround(r Range) (whole Range, ok bool) {
	if m.refused.Overlaps(r) && time.Since(m.when) < time.Second {
		return whole, false
	}
	file, err := os.Open("/proc/self/maps")
	if err != nil {
		return whole, false
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		mapping, anonymous := parseMapping(lines.Text())
		switch {
		case mapping.End <= r.Start:
			continue
		case !anonymous:
			m.refused, m.when = mapping, time.Now()
			return whole, false
		case mapping.Start <= r.Start:
			whole = mapping
		case mapping.Start <= whole.End:
			whole.End = mapping.End
		default:
			return whole, false
		}
		if whole.Contains(r) {
			return whole, true
		}
	}
	return whole, false
}

// parseMapping reads "START-END RIGHTS OFFSET DEVICE INODE NAME". A bad line is an empty range.
func parseMapping(line string) (r Range, anonymous bool) {
	fields := strings.SplitN(line, " ", 6)
	if len(fields) < 5 {
		return r, false
	}
	from, to, _ := strings.Cut(fields[0], "-")
	start, _ := strconv.ParseUint(from, 16, 64)
	end, _ := strconv.ParseUint(to, 16, 64)
	return Range{uintptr(start), uintptr(end)}, strings.HasSuffix(fields[1], "p") && fields[4] == "0"
}
