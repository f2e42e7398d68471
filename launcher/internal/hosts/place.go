package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Policy says how ranks are mapped to hosts. Its zero value is --map-by slot:
// each host takes consecutive ranks until its slots are full. Ranks beyond all
// slots are shared out in proportion to slots, and stay consecutive.
type Policy struct {
	// ByNode maps ranks to the hosts round-robin, skipping full hosts while any has
	// a free slot.
	ByNode bool
	// PerNode, unless zero, replaces every host's slots, and more ranks than
	// that are an error (-N, ppr:N:node).
	PerNode int
	// Wrap makes PerNode start again at the first host instead (-ppn).
	Wrap bool
	// Span maps ranks to the hosts in turn, one for each of a host's objects.
	Span bool
	// WithinSlots makes more ranks than slots an error.
	WithinSlots bool
	Numbering   Numbering
	// Fit, unless nil, is asked about each host that has slots.
	Fit func(Host) Fit
}

// Fit is what a host's hardware takes.
type Fit struct {
	// Slots replaces the host's, unless Policy.PerNode does.
	Slots int
	// Limit is never exceeded, and Reason says why: "at 2 per package".
	Limit  int
	Reason string
	// Objects is how many ranks the host takes in one turn of Span or ObjectByObject.
	Objects int
}

// Numbering is an order of a program's ranks across its hosts.
type Numbering uint8

// The numberings. They do not change how many ranks a host gets.
const (
	AsMapped       Numbering = iota
	InBlocks                 // all the ranks of one host, then the next
	HostByHost               // one rank of each host in turn
	ObjectByObject           // a rank for each object of each host in turn
)

// Program is one part of "a : b".
type Program struct {
	// Name is shown in the map and in errors.
	Name string
	// Count is its number of ranks. Zero means one for each slot still free.
	Count int
	// Hosts, if not empty, replaces the job's hosts for this program.
	Hosts []Host
}

// Map says where each rank runs.
type Map struct {
	// Hosts are those that got ranks, in order of first rank.
	Hosts []Host
	// Node and App give each rank's index in Hosts and in the programs.
	Node, App []int

	names []string
}

// Place numbers the ranks of the programs in order and gives each a host.
func Place(hosts []Host, programs []Program, p Policy) (*Map, error) {
	if p.PerNode < 0 || p.PerNode > MaxRanks {
		return nil, fmt.Errorf("%d ranks per host: the limits are 1 and %d", p.PerNode, MaxRanks)
	}
	m := &Map{}
	var used list
	load := map[string]*int{} // ranks so far, by host
	last := -1                // the position in hosts of the latest rank
	for app, program := range programs {
		mp := mapper{Policy: p, last: last}
		candidates := hosts
		if len(program.Hosts) > 0 {
			candidates, mp.last = program.Hosts, -1
		}
		for _, h := range candidates {
			if load[h.key()] == nil {
				load[h.key()] = new(int)
			}
			mp.addTarget(h, load[h.key()])
		}
		order, err := mp.assign(program.Count, MaxRanks-len(m.Node))
		if err != nil {
			if len(programs) > 1 {
				err = fmt.Errorf("%s: %w", program.Name, err)
			}
			return nil, err
		}
		for _, i := range mp.renumber(order) {
			t := &mp.targets[i]
			if t.node < 0 {
				t.node, _ = used.find(t.host)
			}
			m.Node, m.App = append(m.Node, t.node), append(m.App, app)
		}
		if len(program.Hosts) == 0 {
			last = order[len(order)-1]
		}
		m.names = append(m.names, program.Name)
	}
	m.Hosts = used.hosts
	return m, nil
}

// PlaceInOrder gives each rank the next host of a sequence, whose source is named in errors.
func PlaceInOrder(sequence []Host, programs []Program, source string) (*Map, error) {
	m := &Map{}
	var used list
	for app, program := range programs {
		left := sequence[len(m.Node):]
		count := cmp.Or(program.Count, max(len(left), 1))
		switch {
		case len(program.Hosts) > 0:
			return nil, fmt.Errorf("%s gives each rank's host, so %s cannot have hosts of its own", source, program.Name)
		case count < 0 || count > MaxRanks-len(m.Node):
			return nil, fmt.Errorf("cannot start %d ranks: a job has 1 to %d", count, MaxRanks)
		case count > len(left):
			return nil, fmt.Errorf("%s gives a host to %d ranks, and the job has at least %d", source, len(sequence), len(m.Node)+count)
		}
		for _, h := range left[:count] {
			node, _ := used.find(h)
			m.Node, m.App = append(m.Node, node), append(m.App, app)
		}
		m.names = append(m.names, program.Name)
	}
	m.Hosts = used.hosts
	for node, ranks := range m.Ranks() {
		if h := m.Hosts[node]; h.MaxSlots > 0 && len(ranks) > h.MaxSlots {
			return nil, fmt.Errorf("%s puts %d ranks on %s, which has max_slots=%d", source, len(ranks), h.Name, h.MaxSlots)
		}
	}
	return m, nil
}

// target is a host that may take ranks of the program being mapped.
type target struct {
	host         Host
	slots, limit int  // the ranks that it takes without oversubscription, and at most
	objects      int  // Fit.Objects
	load         *int // its ranks so far, of all programs
	node         int  // its index in the map, once known
}

// mapper places one program.
type mapper struct {
	Policy
	targets []target
	last    int    // the target that got the latest rank, or -1
	reason  string // why the latest limit on a target is below its max_slots
}

func (mp *mapper) addTarget(h Host, load *int) {
	if h.Slots == 0 {
		return
	}
	fit := Fit{Slots: h.Slots, Limit: MaxRanks, Objects: 1}
	if mp.Fit != nil {
		fit = mp.Fit(h)
	}
	t := target{host: h, slots: cmp.Or(mp.PerNode, fit.Slots), limit: cmp.Or(h.MaxSlots, MaxRanks), objects: fit.Objects, load: load, node: -1}
	restrict := func(limit int, reason string) {
		if limit < t.limit {
			t.limit, mp.reason = limit, reason
		}
	}
	restrict(fit.Limit, fit.Reason)
	if mp.PerNode > 0 && !mp.Wrap {
		restrict(mp.PerNode, fmt.Sprintf("at %d per host", mp.PerNode))
	}
	if mp.WithinSlots {
		restrict(max(h.Slots, t.slots), "without oversubscribing")
	}
	t.slots = min(t.slots, t.limit)
	mp.targets = append(mp.targets, t)
}

func (t *target) freeSlots() int { return max(t.slots-*t.load, 0) }
func (t *target) capacity() int  { return max(t.limit-*t.load, 0) }

// assign returns the index in targets for each of count ranks. A count of 0
// means one rank for each free slot.
func (mp *mapper) assign(count, most int) ([]int, error) {
	var free, room int
	for _, t := range mp.targets {
		free, room = free+t.freeSlots(), room+t.capacity()
	}
	count = cmp.Or(count, free)
	switch {
	case len(mp.targets) == 0:
		return nil, errors.New("no host has any slots")
	case count == 0 && mp.reason != "" && !slices.ContainsFunc(mp.targets, func(t target) bool { return t.limit > 0 }):
		return nil, fmt.Errorf("no rank fits on any host %s", mp.reason)
	case count == 0:
		return nil, errors.New("no slot is left: give each program its own -np")
	case count < 0 || count > most:
		return nil, fmt.Errorf("cannot start %d ranks: a job has 1 to %d", count, MaxRanks)
	case count > room && mp.reason != "":
		return nil, fmt.Errorf("%d ranks do not fit: %s there is room for %d", count, mp.reason, room)
	case count > room:
		return nil, fmt.Errorf("%d ranks do not fit: max_slots leaves room for %d", count, room)
	}
	switch {
	case mp.ByNode:
		return mp.roundRobin(count, func(*target) int { return 1 }), nil
	case mp.Span:
		return mp.roundRobin(count, func(t *target) int { return t.objects }), nil
	case mp.Wrap && mp.PerNode > 0:
		mp.last = -1
		return mp.roundRobin(count, func(*target) int { return mp.PerNode }), nil
	}
	return mp.bySlot(count), nil
}

// renumber returns the targets of a program's ranks in the order of the policy's numbering.
func (mp *mapper) renumber(order []int) []int {
	if mp.Numbering == AsMapped {
		return order
	}
	type rank struct{ turn, target int }
	ranks, earlier := make([]rank, len(order)), make([]int, len(mp.targets))
	for i, target := range order {
		ranks[i].target = target
		switch mp.Numbering {
		case HostByHost:
			ranks[i].turn = earlier[target]
		case ObjectByObject:
			ranks[i].turn = earlier[target] / mp.targets[target].objects
		}
		earlier[target]++
	}
	slices.SortFunc(ranks, func(a, b rank) int { return cmp.Or(a.turn-b.turn, a.target-b.target) })
	renumbered := make([]int, len(order))
	for i, r := range ranks {
		renumbered[i] = r.target
	}
	return renumbered
}

// roundRobin gives each target up to step ranks in turn. It fills the free slots
// first, and then oversubscribes.
func (mp *mapper) roundRobin(count int, step func(*target) int) []int {
	order := make([]int, 0, count)
	for _, space := range []func(*target) int{(*target).freeSlots, (*target).capacity} {
		open := make([]int, len(mp.targets))
		for i := range open {
			open[i] = (mp.last + 1 + i) % len(open)
		}
		for len(open) > 0 && len(order) < count {
			for _, i := range open {
				for range min(step(&mp.targets[i]), space(&mp.targets[i]), count-len(order)) {
					order, mp.last = append(order, i), i
					*mp.targets[i].load++
				}
			}
			open = slices.DeleteFunc(open, func(i int) bool { return space(&mp.targets[i]) == 0 })
		}
	}
	return order
}

// bySlot gives each target one block of consecutive ranks. It fills the free
// slots first, and divides the remaining ranks in proportion to slots.
func (mp *mapper) bySlot(count int) []int {
	shares := make([]int, len(mp.targets))
	left := count
	give := func(i, n int) {
		n = min(n, left, mp.targets[i].capacity())
		shares[i] += n
		*mp.targets[i].load += n
		left -= n
	}
	open := make([]int, len(mp.targets))
	for i := range mp.targets {
		open[i] = i
		give(i, mp.targets[i].freeSlots())
	}
	for left > 0 {
		open = slices.DeleteFunc(open, func(i int) bool { return mp.targets[i].capacity() == 0 })
		extra, slots := left, 0
		for _, i := range open {
			slots += mp.targets[i].slots
		}
		for _, i := range open {
			give(i, extra*mp.targets[i].slots/slots)
		}
		// The ranks left by rounding go to the least oversubscribed hosts.
		slices.SortStableFunc(open, func(i, j int) int {
			a, b := mp.targets[i], mp.targets[j]
			return cmp.Compare((*a.load+1)*b.slots, (*b.load+1)*a.slots)
		})
		for _, i := range open {
			give(i, 1)
		}
	}
	order := make([]int, 0, count)
	for i, share := range shares {
		order = append(order, slices.Repeat([]int{i}, share)...)
	}
	return order
}
