package hosts

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/gompi/gompi/internal/base/setting"
)

// ReadFile reads a hostfile. Each line is "[user@]host[:slots]" followed by any
// of slots=N, max_slots=N, user=NAME, port=N and rack=NAME. As in ParseList, a bare host
// has one slot and repeated hosts add up. Comments begin with # or //.
func ReadFile(path string) ([]Host, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("hostfile: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("hostfile: %w", err)
	}
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("%s: a hostfile is limited to %d MiB", path, MaxFileSize>>20)
	}
	return parseFile(path, data)
}

func parseFile(path string, data []byte) ([]Host, error) {
	var l list
	lineNumber := 0
	for line := range strings.Lines(decode(data)) {
		lineNumber++
		line, _, _ = strings.Cut(line, "#")
		line, _, _ = strings.Cut(line, "//")
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		if err := l.parse(line); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, lineNumber, err)
		}
	}
	if len(l.hosts) == 0 {
		return nil, fmt.Errorf("%s: the hostfile names no host", path)
	}
	for _, h := range l.hosts {
		if (h.Rack == "") != (l.hosts[0].Rack == "") {
			return nil, fmt.Errorf("%s: only one of %s and %s has a rack; give one to all hosts or none", path, l.hosts[0].Name, h.Name)
		}
	}
	return l.hosts, nil
}

// decode returns a hostfile as plain text. It converts UTF-16 and CR or CRLF
// line ends, and drops byte-order marks and other invisible characters.
func decode(data []byte) string {
	var order binary.ByteOrder
	switch {
	case len(data) < 2 || len(data)%2 != 0:
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0 && data[1] != 0:
		order = binary.BigEndian
	}
	text := string(data)
	if order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		text = string(utf16.Decode(units))
	}
	const endOfFile = 0x1a // left by DOS tools
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case r == endOfFile || unicode.Is(unicode.Cf, r):
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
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
