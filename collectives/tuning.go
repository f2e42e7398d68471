package collectives

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gompi/gompi/internal/base/setting"
)

// Tuning holds the parameters of the cost model, and rules that override it.
// All ranks of a communicator must have the same. The methods of a nil *Tuning
// return an error.
type Tuning struct {
	// Node describes the ranks of one node, and Network the nodes.
	Node    Level `json:"node"`
	Network Level `json:"network"`
	// NUMA describes the NUMA nodes of a node. If it is zero, crossing them costs nothing extra.
	NUMA Level `json:"numa,omitzero"`
	// Uplinks describes the racks, then the groups of racks, and so on. A level that it
	// leaves out is taken to have an eighth of the bandwidth of all its nodes.
	Uplinks []Level `json:"uplinks,omitempty"`
	// Racks gives the rack of each host, by name. It applies to jobs whose hostfile and scheduler
	// name none. A rack is a name, or a path such as "row2/rack3".
	Racks map[string]string `json:"racks,omitempty"`
	// Links is the number of network links of a node. So many of its ranks
	// share the exchange with other nodes. Zero means 1.
	Links int `json:"links,omitempty"`
	// Rules are tried in order.
	Rules []Rule `json:"rules,omitempty"`
}

// Level is the cost of moving data at one level of a cluster.
type Level struct {
	// Latency is the one-way time of a small message, in seconds.
	Latency float64 `json:"latency"`
	// Bandwidth is the egress in bytes per second: of a rank within its node,
	// or of a NUMA node, node or rack over all its links.
	Bandwidth float64 `json:"bandwidth"`
}

// Rule names the algorithm for some calls of an operation. It applies where
// all of its limits hold, and a limit of zero always does.
type Rule struct {
	Operation Operation `json:"operation"`
	Ranks     int       `json:"ranks,omitempty"`
	Nodes     int       `json:"nodes,omitempty"`
	// MinBytes and MaxBytes bound Work.Bytes, and are inclusive.
	MinBytes  int       `json:"minBytes,omitempty"`
	MaxBytes  int       `json:"maxBytes,omitempty"`
	Algorithm Algorithm `json:"algorithm"`
}

func (r *Rule) applies(op Operation, m *model) bool {
	return r.Operation == op && (r.Ranks == 0 || r.Ranks == m.Ranks) && (r.Nodes == 0 || r.Nodes == m.Nodes) &&
		m.Bytes >= r.MinBytes && (r.MaxBytes == 0 || m.Bytes <= r.MaxBytes)
}

// DefaultTuning describes ordinary servers on 10 Gbit/s Ethernet.
func DefaultTuning() *Tuning {
	return &Tuning{
		Node:    Level{Latency: 0.5e-6, Bandwidth: 8e9},
		Network: Level{Latency: 15e-6, Bandwidth: 1.25e9},
	}
}

// Force returns a copy of t that first tries the algorithms in list, which has
// the form "allreduce=ring,bcast=tree". A name alone stands for every operation
// that has that algorithm. Where a forced one cannot be used, t chooses.
func (t *Tuning) Force(list string) (*Tuning, error) {
	if t == nil {
		return nil, errNilTuning
	}
	var named, general []Rule
	for item := range strings.SplitSeq(strings.ToLower(list), ",") {
		left, right, paired := strings.Cut(item, "=")
		left, right = strings.TrimSpace(left), strings.TrimSpace(right)
		if paired {
			r := Rule{Operation: Operation(left), Algorithm: Algorithm(right)}
			if err := r.Operation.checkAlgorithm(r.Algorithm); err != nil {
				return nil, err
			}
			named = append(named, r)
			continue
		}
		before := len(general)
		for _, op := range Operations() {
			if slices.Contains(op.Algorithms(), Algorithm(left)) {
				general = append(general, Rule{Operation: op, Algorithm: Algorithm(left)})
			}
		}
		if len(general) == before && left != "" {
			return nil, fmt.Errorf("no algorithm is called %q; write OPERATION=NAME, as in allreduce=ring", left)
		}
	}
	forced := *t
	forced.Rules = slices.Concat(named, general, t.Rules)
	return &forced, nil
}

// Validate reports the first thing that is wrong with t.
func (t *Tuning) Validate() error {
	if err := t.checkLevels(); err != nil {
		return err
	}
	if t.Links < 0 {
		return fmt.Errorf("a node cannot have %d links", t.Links)
	}
	for _, host := range slices.Sorted(maps.Keys(t.Racks)) {
		if err := setting.CheckRack(t.Racks[host]); err != nil {
			return fmt.Errorf("the rack of %q: %w", host, err)
		}
	}
	for i, r := range t.Rules {
		if err := r.Operation.checkAlgorithm(r.Algorithm); err != nil {
			return fmt.Errorf("rule %d: %w", i+1, err)
		}
		if min(r.Ranks, r.Nodes, r.MinBytes, r.MaxBytes) < 0 || r.MaxBytes != 0 && r.MaxBytes < r.MinBytes {
			return fmt.Errorf("rule %d: a limit is negative, or maxBytes is below minBytes", i+1)
		}
	}
	return nil
}

var errNilTuning = errors.New("the tuning is nil; start from DefaultTuning")

// checkLevels reports a nil t, or a latency or bandwidth that the model cannot use.
func (t *Tuning) checkLevels() error {
	if t == nil {
		return errNilTuning
	}
	if len(t.Uplinks) > setting.MaxRackLevels {
		return fmt.Errorf("uplinks has %d levels, and is limited to %d", len(t.Uplinks), setting.MaxRackLevels)
	}
	err := cmp.Or(t.Node.check("node"), t.Network.check("network"))
	if t.NUMA != (Level{}) {
		err = cmp.Or(err, t.NUMA.check("numa"))
	}
	for _, l := range t.Uplinks {
		err = cmp.Or(err, l.check("uplinks"))
	}
	return err
}

func (l Level) check(name string) error {
	if !(l.Latency >= 0 && l.Bandwidth > 0) || math.IsInf(l.Latency+l.Bandwidth, 0) {
		return fmt.Errorf("%s: latency %g and bandwidth %g must be finite, and the bandwidth above 0", name, l.Latency, l.Bandwidth)
	}
	return nil
}

const (
	latestVersion = 2
	maxFileSize   = 1 << 20
)

// version returns the oldest version of the file that can hold t, so that older releases read
// what they can.
func (t *Tuning) version() int {
	if t.NUMA == (Level{}) && len(t.Uplinks)+len(t.Racks) == 0 {
		return 1
	}
	return latestVersion
}

type file struct {
	Version int `json:"version"`
	*Tuning
}

// ReadTuning reads a tuning file of at most 1 MiB. What the file leaves out is
// as in [DefaultTuning].
func ReadTuning(r io.Reader) (*Tuning, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileSize {
		return nil, errors.New("a tuning file is at most 1 MiB")
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	var head struct{ Version int }
	if err := json.Unmarshal(text, &head); err != nil {
		return nil, notTuning(text, err)
	}
	if head.Version < 1 || head.Version > latestVersion {
		return nil, fmt.Errorf("the tuning file has version %d, and this gompi reads versions 1 to %d", head.Version, latestVersion)
	}
	f := file{Tuning: DefaultTuning()}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&f); err != nil {
		return nil, notTuning(text, err)
	}
	if err := f.Validate(); err != nil {
		return nil, err
	}
	return f.Tuning, nil
}

// notTuning explains an error of the JSON decoder, with its line if it has one.
func notTuning(text []byte, err error) error {
	var offset int64
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
	} else if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset = mistyped.Offset
	} else {
		return fmt.Errorf("not a tuning file: %w", err)
	}
	return fmt.Errorf("not a tuning file: line %d: %w", 1+bytes.Count(text[:min(int(offset), len(text))], []byte("\n")), err)
}

// Write writes t as a tuning file.
func (t *Tuning) Write(w io.Writer) error {
	if err := t.Validate(); err != nil {
		return err
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(file{t.version(), t})
}
