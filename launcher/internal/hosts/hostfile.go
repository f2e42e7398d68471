package hosts

import (
	"errors"
	"fmt"
	"strings"

	"github.com/gompi/gompi/internal/launcher/textfile"

	"github.com/gompi/gompi/internal/base/setting"
)

// ReadFile reads a hostfile. Each line is "[user@]host[:slots]" followed by any
// of slots=N, max_slots=N, user=NAME, port=N and rack=NAME. As in ParseList, a bare host
// has one slot and repeated hosts add up. Comments begin with # or //.
func ReadFile(path string) ([]Host, error) {
	l, err := readFile(path)
	return l.hosts, err
}

// ReadSequence reads a hostfile, and returns the host of each line.
func ReadSequence(path string) ([]Host, error) {
	l, err := readFile(path)
	return l.sequence(), err
}

func readFile(path string) (list, error) {
	text, err := textfile.Read(path, "hostfile")
	if err != nil {
		return list{}, err
	}
	return parseText(path, text)
}

func parseText(path, text string) (l list, err error) {
	for number, line := range textfile.Lines(text) {
		if err := l.parse(line); err != nil {
			return list{}, fmt.Errorf("%s:%d: %w", path, number, err)
		}
	}
	if len(l.hosts) == 0 {
		return l, fmt.Errorf("%s: the hostfile names no host", path)
	}
	return l, nil
}

// splitFields splits a line that is not blank at spaces, except around = and around
// the colon before a count.
func splitFields(line string) []string {
	line = strings.Join(strings.Fields(line), " ")
	line = strings.NewReplacer(" = ", "=", " =", "=", "= ", "=", ":: ", ":: ", " : ", ":", " :", ":", ": ", ":").Replace(line)
	return strings.Fields(line)
}

// parse adds the host that a line describes.
func (l *list) parse(line string) error {
	fields := splitFields(line)
	h, err := parseHost(fields[0])
	if err != nil {
		return err
	}
	for _, field := range fields[1:] {
		if err := h.set(field); err != nil {
			return err
		}
	}
	if h.MaxSlots > 0 && !h.counted {
		h.Slots = h.MaxSlots
	}
	return l.add(h)
}

func (h *Host) set(field string) (err error) {
	key, value, ok := strings.Cut(field, "=")
	if !ok {
		return fmt.Errorf("unexpected %s after %s: write one host at a time, and a count as slots=N or host:N", quote(field), h.Name)
	}
	switch strings.ReplaceAll(strings.ToLower(key), "-", "_") {
	case "slots", "cpu", "count":
		if h.counted {
			return errors.New("the slot count is given twice")
		}
		h.counted = true
		h.Slots, err = number(key, value, 0, MaxRanks)
	case "max_slots":
		h.MaxSlots, err = number(key, value, 1, MaxRanks)
	case "port":
		h.Port, err = number(key, value, 1, 65535)
	case "user", "username":
		if h.User != "" && h.User != value {
			return errors.New("the user is given twice")
		}
		h.User = value
		if !isSafeName(value, "@") {
			return fmt.Errorf("%s is not a user name", quote(value))
		}
	case "rack":
		if h.Rack != "" && h.Rack != value {
			return errors.New("the rack is given twice")
		}
		h.Rack, err = value, setting.CheckRack(value)
	case "ifhn":
		return errors.New("ifhn is not supported: choose interfaces with --iface")
	case "binding":
		return errors.New("binding is not supported: use --bind-to")
	default:
		return fmt.Errorf("unknown setting %s (known: slots, max_slots, user, port, rack)", quote(key))
	}
	return err
}
