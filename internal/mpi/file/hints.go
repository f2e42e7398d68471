package file

import (
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi/gompi/internal/base/errs"
)

// Hint is a key and a value of an MPI_Info. Neither holds a zero byte.
type Hint struct{ Key, Value string }

// A choice is a hint's answer on whether to use a method.
type choice uint8

const (
	automatic choice = iota
	enabled
	disabled
)

var choiceNames = []string{"automatic", "enable", "disable"}

// hints are those in effect. They are the same on all ranks.
type hints struct {
	bufferSize  int // bounds an aggregator's blocks, and what a rank stages in one round
	stripe      int // blocks are multiples of this, unless it is 0
	aggregators int // at most; 0 for no limit
	perHost     string

	gatherReads, gatherWrites choice
	onlyCollective            bool

	sieveReads, sieveWrites choice
	readSieve, writeSieve   int

	permissions fs.FileMode
	accessStyle string
}

// defaultHints are ROMIO's where programs are known to look at them.
func defaultHints() hints {
	return hints{bufferSize: 16 << 20, readSieve: 4 << 20, writeSieve: 512 << 10, permissions: 0o666}
}

// set applies a hint, and reports whether it is known and valid. If not, nothing changes.
func (h *hints) set(hint Hint) bool {
	value := strings.TrimSpace(hint.Value)
	switch hint.Key {
	case "cb_buffer_size":
		return setSize(&h.bufferSize, value)
	case "cb_block_size", "striping_unit":
		return setSize(&h.stripe, value)
	case "cb_nodes":
		return setSize(&h.aggregators, value)
	case "ind_rd_buffer_size":
		return setSize(&h.readSieve, value)
	case "ind_wr_buffer_size":
		return setSize(&h.writeSieve, value)
	case "romio_cb_read":
		return setChoice(&h.gatherReads, value)
	case "romio_cb_write":
		return setChoice(&h.gatherWrites, value)
	case "romio_ds_read":
		return setChoice(&h.sieveReads, value)
	case "romio_ds_write":
		return setChoice(&h.sieveWrites, value)
	case "collective_buffering", "romio_no_indep_rw":
		on, err := strconv.ParseBool(value)
		if err == nil {
			h.setBuffering(hint.Key, on)
		}
		return err == nil
	case "cb_config_list":
		_, valid := parseHostList(value)
		if valid {
			h.perHost = value
		}
		return valid
	case "file_perm":
		bits, err := strconv.ParseUint(value, 8, 9)
		if err == nil {
			h.permissions = fs.FileMode(bits)
		}
		return err == nil
	case "access_style":
		h.accessStyle = value
		return true
	}
	return false
}

func (h *hints) setBuffering(key string, on bool) {
	switch {
	case key == "romio_no_indep_rw":
		h.onlyCollective = on
	case !on:
		h.gatherReads, h.gatherWrites = disabled, disabled
	case h.gatherReads == disabled && h.gatherWrites == disabled:
		h.gatherReads, h.gatherWrites = automatic, automatic
	}
}

func setSize(size *int, value string) bool {
	n, err := strconv.Atoi(value)
	valid := err == nil && n > 0 && n <= math.MaxInt32
	if valid {
		*size = n
	}
	return valid
}

func setChoice(c *choice, value string) bool {
	i := slices.Index(choiceNames, strings.ToLower(value))
	if i >= 0 {
		*c = choice(i)
	}
	return i >= 0
}

// CheckHints returns an error for a hint that would be ignored.
func CheckHints(list []Hint) error {
	var h hints
	for _, hint := range list {
		if !h.set(hint) || strings.ContainsRune(hint.Value, 0) {
			return errs.New(errs.Arg, "the hint %q is unknown, or cannot have the value %q", hint.Key, hint.Value)
		}
	}
	return nil
}

// list returns the hints as MPI_File_get_info gives them.
func (h *hints) list(aggregators int) []Hint {
	list := []Hint{
		{"collective_buffering", strconv.FormatBool(h.gatherReads != disabled || h.gatherWrites != disabled)},
		{"cb_buffer_size", strconv.Itoa(h.bufferSize)}, {"cb_nodes", strconv.Itoa(aggregators)}, {"cb_config_list", h.perHost},
		{"romio_cb_read", choiceNames[h.gatherReads]}, {"romio_cb_write", choiceNames[h.gatherWrites]},
		{"romio_no_indep_rw", strconv.FormatBool(h.onlyCollective)},
		{"romio_ds_read", choiceNames[h.sieveReads]}, {"romio_ds_write", choiceNames[h.sieveWrites]},
		{"ind_rd_buffer_size", strconv.Itoa(h.readSieve)}, {"ind_wr_buffer_size", strconv.Itoa(h.writeSieve)},
		{"access_style", h.accessStyle},
	}
	if h.stripe != 0 {
		list = append(list, Hint{"cb_block_size", strconv.Itoa(h.stripe)}, Hint{"striping_unit", strconv.Itoa(h.stripe)})
	}
	if h.permissions != defaultHints().permissions {
		list = append(list, Hint{"file_perm", "0" + strconv.FormatUint(uint64(h.permissions), 8)})
	}
	return slices.DeleteFunc(list, func(hint Hint) bool { return hint.Value == "" })
}

func encodeHints(list []Hint) (wire []byte) {
	for _, hint := range list {
		wire = append(wire, hint.Key+"\x00"+hint.Value+"\x00"...)
	}
	return wire
}

// with returns h changed by the hints from encodeHints.
func (h hints) with(wire []byte) hints {
	words := strings.Split(string(wire), "\x00")
	for i := 0; i+1 < len(words); i += 2 {
		h.set(Hint{words[i], words[i+1]})
	}
	return h
}

// parseHostList reads a list such as "big:4,*:1" into the most aggregators of each host.
func parseHostList(list string) (counts map[string]int, valid bool) {
	counts = map[string]int{}
	for entry := range strings.SplitSeq(list, ",") {
		host, text, hasCount := strings.Cut(strings.TrimSpace(entry), ":")
		count, err := strconv.Atoi(text)
		switch {
		case !hasCount:
			count = 1
		case text == "*":
			count = math.MaxInt32
		case err != nil || count < 0:
			return nil, false
		}
		counts[host] += min(count, math.MaxInt32)
	}
	return counts, true
}
