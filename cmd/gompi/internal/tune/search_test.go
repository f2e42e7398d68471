package tune

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// simulated is a tree of switches. A node's link has the rate 1, and pairs share an uplink equally.
type simulated struct {
	// paths has each node's rack, and uplinks the rate of a rack's uplink, a row's, and so on.
	paths   []string
	uplinks []float64
	// slow, unless it is negative, is a node whose link has a tenth of the rate.
	slow   int
	random *rand.Rand
}

// newSimulated shuffles nodes into racks, each of which is "PATH:NODES".
func newSimulated(seed uint64, racks string, uplinks ...float64) *simulated {
	s := &simulated{uplinks: uplinks, slow: -1, random: rand.New(rand.NewPCG(seed, 0))}
	for rack := range strings.FieldsSeq(racks) {
		path, count, _ := strings.Cut(rack, ":")
		nodes, _ := strconv.Atoi(count)
		s.paths = append(s.paths, slices.Repeat([]string{path}, nodes)...)
	}
	s.random.Shuffle(len(s.paths), reflect.Swapper(s.paths))
	return s
}

// crossed returns the rate of each uplink on a pair's way.
func (s *simulated) crossed(p pair) map[string]float64 {
	links := map[string]float64{}
	a, b := strings.Split(s.paths[p[0]], "/"), strings.Split(s.paths[p[1]], "/")
	for level, rate := range s.uplinks {
		if depth := len(a) - level; !slices.Equal(a[:depth], b[:depth]) {
			links[strings.Join(a[:depth], "/")], links[strings.Join(b[:depth], "/")] = rate, rate
		}
	}
	return links
}

func (s *simulated) measure(pairs []pair) (rates []float64, err error) {
	sharers, busy := map[string]float64{}, map[int]bool{}
	for _, p := range pairs {
		if busy[p[0]] || busy[p[1]] || p[0] == p[1] {
			return nil, fmt.Errorf("a node is twice in %v", pairs)
		}
		busy[p[0]], busy[p[1]] = true, true
		for link := range s.crossed(p) {
			sharers[link]++
		}
	}
	for _, p := range pairs {
		rate := 1.0
		if slices.Contains(p[:], s.slow) {
			rate = 0.1
		}
		for link, shared := range s.crossed(p) {
			rate = min(rate, shared/sharers[link])
		}
		if s.random.IntN(30) == 0 { // a host was busy
			rate /= 3
		}
		rates = append(rates, rate*(1-0.15*s.random.Float64()))
	}
	return rates, nil
}

// canonical writes a hierarchy so that the order of groups and nodes does not matter.
func canonical(h hierarchy) (levels [][]string) {
	for _, groups := range h {
		var level []string
		for _, g := range groups {
			level = append(level, fmt.Sprint(slices.Sorted(slices.Values(g))))
		}
		levels = append(levels, slices.Sorted(slices.Values(level)))
	}
	return levels
}

func TestSearchFindsRacksAndTheirUplinks(t *testing.T) {
	for _, c := range []struct {
		racks   string
		uplinks []float64
	}{
		{"a:4 b:4", []float64{0.25}},
		{"a:2 b:2", []float64{0.5}},
		{"a:3 b:9", []float64{0.5}},
		{"a:5 b:7 c:1", []float64{0.25}},
		{"a:8 b:8", []float64{2}}, // a pair alone does not notice these
		{"a:12 b:12 c:12", []float64{4}},
		{"x/a:6 x/b:6 y/a:6 y/b:6", []float64{1, 0.5}},
	} {
		for seed := range uint64(10) {
			s := newSimulated(seed, c.racks, c.uplinks...)
			h, err := search(len(s.paths), s.measure)
			want := canonical(hierarchyOf(s.paths))
			if err != nil || !reflect.DeepEqual(canonical(h), want) {
				t.Errorf("%s, seed %d: found %v, %v; want %v", c.racks, seed, canonical(h), err, want)
				continue
			}
			hosts := strings.Fields(strings.Trim(fmt.Sprint(numbers(len(s.paths))), "[]"))
			var stored []string
			paths := h.paths(hosts)
			for _, host := range hosts {
				stored = append(stored, paths[host])
			}
			if got := canonical(hierarchyOf(stored)); !reflect.DeepEqual(got, want) {
				t.Errorf("%s: the paths %v give %v", c.racks, stored, got)
			}
			for level, uplink := range c.uplinks {
				got, err := h.egress(level, s.measure)
				if err != nil || math.Abs(got/uplink-1) > 0.25 {
					t.Errorf("%s, seed %d: level %d has %g, %v; want %g", c.racks, seed, level, got, err, uplink)
				}
			}
		}
	}
}

func TestSearchInventsNoRacks(t *testing.T) {
	for seed := range uint64(200) {
		s := newSimulated(seed, fmt.Sprint("a:", 4+seed%13))
		s.slow = int(seed%2) - 1
		if h, err := search(len(s.paths), s.measure); h != nil || err != nil {
			t.Errorf("seed %d: found %v, %v", seed, h, err)
		}
	}
}
