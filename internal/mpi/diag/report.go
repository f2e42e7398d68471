package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// These limits keep a report of any job on one screen.
const (
	maxVariants   = 4 // lines for one place in the source
	maxStates     = 24
	maxHints      = 4 // of each sort
	maxOps        = 3
	maxGoroutines = 3 // goroutines of one rank
	maxCycle      = 8
)

// Report says what each rank is doing, and what keeps those that wait from going
// on. Ranks is indexed by rank. The lines are indented, to follow a headline,
// and the last has no newline.
func Report(ranks []Snapshot) string {
	a := newAnalysis(ranks)
	lines := slices.Concat(a.states(), a.cycle(), a.missingMembers(), a.waitsForFinalized(), a.nearMisses(), a.held(), a.earlierErrors(), a.lastCollectives())
	return "  " + strings.Join(lines, "\n  ")
}

type analysis struct {
	ranks  []Snapshot
	absent map[collectiveID][]int // caches notEntered
}

// A collectiveID identifies one collective. It is the same on all its members.
type collectiveID struct {
	comm   uint64
	stream int
	nth    uint64
}

func (o *Op) collectiveID() collectiveID { return collectiveID{o.Comm.ID, o.Stream, o.Nth} }

func newAnalysis(ranks []Snapshot) *analysis { return &analysis{ranks, map[collectiveID][]int{}} }

// ops yields every operation that holds up a goroutine, with its rank.
func (a *analysis) ops(yield func(int, *Op) bool) {
	for rank := range a.ranks {
		for _, w := range a.ranks[rank].blocked() {
			for i := range w.Ops {
				if !yield(rank, &w.Ops[i]) {
					return
				}
			}
		}
	}
}

// awaited returns the ranks without which the operation cannot end.
func (a *analysis) awaited(o *Op) []int {
	switch {
	case o.Kind == Collective:
		return a.notEntered(o)
	case o.Kind == "" || o.Peer < 0 || o.Peer >= len(a.ranks):
		return nil
	}
	return []int{o.Peer}
}

// notEntered returns the members that have answered and have not entered the
// collective.
func (a *analysis) notEntered(o *Op) []int {
	absent, known := a.absent[o.collectiveID()]
	if known {
		return absent
	}
	members := slices.Sorted(slices.Values(o.Members))
	for rank := range a.ranks {
		_, member := slices.BinarySearch(members, rank)
		if s := &a.ranks[rank]; (member || members == nil && !s.Spawned) && s.Silence == "" && s.entered(o.Comm.ID, o.Stream) < o.Nth {
			absent = append(absent, rank)
		}
	}
	a.absent[o.collectiveID()] = absent
	return absent
}

// A state is one thing that a rank is doing.
type state struct {
	// place is equal for states that differ in their arguments at most.
	place string
	// relative is the text with peers given by their distance.
	text, relative string
}

func plainState(text string) state { return state{text, text, text} }

func (a *analysis) statesOf(rank int) (states []state) {
	s := &a.ranks[rank]
	switch {
	case s.Silence != "":
		return []state{plainState(s.Silence)}
	case s.Finalizing != nil:
		return []state{plainState("in Finalize" + s.Finalizing.At())}
	}
	distance := func(peer int) string {
		n := len(a.ranks)
		if peer == Any {
			return rankName(peer)
		}
		return fmt.Sprintf("rank%+d (mod %d)", (peer-rank+n+n/2)%n-n/2, n)
	}
	inCall := false
	for _, w := range s.blocked() {
		states = append(states, state{w.place(), w.describe(rankName), w.describe(distance)})
		inCall = inCall || !w.Channel && !w.Polling
	}
	if s.MoreWaits > 0 {
		states = append(states, plainState(fmt.Sprintf("%d more goroutines in such calls", s.MoreWaits)))
	}
	waits := len(states)
	for _, g := range s.Goroutines {
		shown := slices.ContainsFunc(s.Waits, func(w Wait) bool { return w.File == g.File && w.Line == g.Line && g.File != "" })
		if len(states) < waits+maxGoroutines && (!inCall && !shown || g.Active()) {
			states = append(states, plainState(g.describe()))
		}
	}
	if s.Transit {
		states = append(states, plainState("data is in transit"))
	}
	if states == nil {
		states = append(states, plainState("not waiting in the library"))
	}
	return states
}

// place is equal for waits that differ in their arguments at most.
func (w *Wait) place() string {
	switch {
	case w.Polling:
		return "polling"
	case w.Call == "" && w.Ops != nil:
		return w.Ops[0].Call // from C
	}
	return "in " + w.Call + w.At()
}

func (w *Wait) describe(peerName func(int) string) string {
	call, ops := w.Call, make([]string, len(w.Ops))
	for i, o := range w.Ops {
		ops[i] = strings.TrimSpace(o.Call + " " + o.describe(peerName(o.Peer)))
	}
	text := strings.Join(abridge(ops, maxOps, "requests"), " or ")
	switch {
	case w.Polling && text == "":
		text = "polling"
	case w.Polling:
		text = "polling for " + text
	case text == "":
		text = "in " + cmp.Or(call, "the library")
	case len(ops) == 1 && w.Ops[0].Call == call:
		text = "in " + text
	case call == "":
		text = "waiting for " + text
	default:
		text = "in " + call + " for " + text
	}
	if u := w.Unwinding; u == nil || !u.Direct {
		text += w.At()
	}
	if w.Unwinding != nil {
		text += ", deferred after " + w.Unwinding.String()
	}
	if w.Cancellable {
		text += ", until its context ends"
	}
	return text
}

func (g *Goroutine) describe() string {
	doing := "blocked (" + g.State + ")"
	switch {
	case g.Call != "":
		doing = "in " + g.Call
	case g.State == "sleep":
		doing = "sleeping"
	case g.State == "syscall" && g.File == "":
		doing = "in C code or a system call"
	case g.State == "IO wait" || g.State == "syscall":
		doing = "in I/O"
	case g.Active():
		doing = "running"
	}
	return doing + g.At()
}

// states groups the ranks that do the same: with the same peers or, where that
// is shorter, with peers at the same distance.
func (a *analysis) states() (lines []string) {
	var places groups
	forms := map[string]*[2]groups{}
	for rank := range a.ranks {
		for _, s := range a.statesOf(rank) {
			places.add(s.place, rank)
			if forms[s.place] == nil {
				forms[s.place] = new([2]groups)
			}
			forms[s.place][0].add(s.text, rank)
			forms[s.place][1].add(s.relative, rank)
		}
	}
	for _, place := range places.keys {
		g := &forms[place][0]
		if relative := &forms[place][1]; len(g.keys) > maxVariants && len(relative.keys) < len(g.keys) {
			g = relative
		}
		shown := g.keys
		if len(shown) > maxVariants {
			shown = shown[:maxVariants-1]
		}
		for _, text := range shown {
			lines = append(lines, NameRanks(g.ranks[text])+": "+text)
		}
		var rest []int
		for _, text := range g.keys[len(shown):] {
			rest = append(rest, g.ranks[text]...)
		}
		slices.Sort(rest)
		if rest != nil {
			lines = append(lines, NameRanks(slices.Compact(rest))+": likewise, with other arguments")
		}
	}
	return abridge(lines, maxStates, "states")
}

// cycle finds a cycle in the wait-for graph, by depth-first search.
func (a *analysis) cycle() []string {
	next := make([][]int, len(a.ranks))
	for rank := range a.ranks {
		for _, w := range a.ranks[rank].blocked() {
			if len(w.Ops) == 1 {
				next[rank] = append(next[rank], a.awaited(&w.Ops[0])...)
			}
		}
	}
	const unseen, open, closed = 0, 1, 2
	marks := make([]uint8, len(next))
	var path []int
	var visit func(rank int) bool
	visit = func(rank int) bool {
		switch marks[rank] {
		case open:
			path = append(path[slices.Index(path, rank):], rank)
			return true
		case unseen:
			marks[rank], path = open, append(path, rank)
			if slices.ContainsFunc(next[rank], visit) {
				return true
			}
			marks[rank], path = closed, path[:len(path)-1]
		}
		return false
	}
	for rank := range next {
		if visit(rank) {
			return []string{"cycle: " + writeCycle(path)}
		}
	}
	return nil
}

func writeCycle(path []int) string {
	arrows := func(ranks []int) string {
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(ranks), "[]"), " ", " -> ")
	}
	if n := len(path); n > maxCycle {
		return fmt.Sprintf("%s -> ... -> %s (%d ranks)", arrows(path[:4]), arrows(path[n-2:]), n-1)
	}
	return arrows(path)
}

// missingMembers says who is missing from each collective that ranks wait in.
func (a *analysis) missingMembers() (lines []string) {
	var order []*Op
	inside := map[collectiveID]int{}
	for _, o := range a.ops {
		if o.Kind == Collective {
			inside[o.collectiveID()]++
			if inside[o.collectiveID()] == 1 {
				order = append(order, o)
			}
		}
	}
	moving := slices.ContainsFunc(a.ranks, func(s Snapshot) bool { return s.Transit || s.Silence != "" }) || !Stuck(a.ranks)
	for _, o := range order {
		if absent := a.notEntered(o); absent != nil {
			lines = append(lines, fmt.Sprintf("%s %s not entered %s %s", NameRanks(absent), verbFor(absent, "has", "have"), o.Call, o))
		} else if !moving {
			lines = append(lines, fmt.Sprintf("every member has entered %s, so their calls may differ; --check compares them", strings.Trim(o.String(), "()")))
		}
	}
	return abridge(lines, maxHints, "collectives")
}

// waitsForFinalized names the ranks that wait for one that has finalized.
func (a *analysis) waitsForFinalized() []string {
	var waiting, finished []int
	for rank, o := range a.ops {
		for _, peer := range a.awaited(o) {
			if a.ranks[peer].finished() {
				waiting, finished = append(waiting, rank), append(finished, peer)
			}
		}
	}
	if waiting == nil {
		return nil
	}
	slices.Sort(finished)
	waiting, finished = slices.Compact(waiting), slices.Compact(finished)
	return []string{fmt.Sprintf("%s %s for %s, which %s finalized or ended and will make no more calls",
		NameRanks(waiting), verbFor(waiting, "waits", "wait"), NameRanks(finished), verbFor(finished, "has", "have"))}
}

// nearMisses finds, for each receive, a message that it would take but for one field.
func (a *analysis) nearMisses() (lines []string) {
	for rank, o := range a.ops {
		if o.Kind != Receive || o.Internal {
			continue
		}
		if miss := nearMiss(o, a.ranks[rank].Messages); miss != "" {
			lines = append(lines, fmt.Sprintf("near miss: rank %d holds a message from %s", rank, miss))
		}
	}
	return abridge(slices.Compact(lines), maxHints, "near misses")
}

func nearMiss(o *Op, messages []Op) string {
	var byComm, byPeer string
	for _, m := range messages {
		comm, peer, tag := m.Comm.ID == o.Comm.ID, o.Peer == Any || o.Peer == m.Peer, o.Tag == Any || o.Tag == m.Tag
		switch has := fmt.Sprintf("%d with tag %d", m.Peer, m.Tag); {
		case comm && peer && !tag:
			return fmt.Sprintf("%s; this receive wants %d", has, o.Tag)
		case !comm && peer && tag:
			byComm = cmp.Or(byComm, fmt.Sprintf("%s on %s; this receive is on %s", has, m.Comm.Name, o.Comm.Name))
		case comm && !peer && tag:
			byPeer = cmp.Or(byPeer, fmt.Sprintf("%s; this receive wants it from %d", has, o.Peer))
		}
	}
	return cmp.Or(byComm, byPeer)
}

// held explains the sends that wait only because of the checks.
func (a *analysis) held() []string {
	var senders []int
	for rank, o := range a.ops {
		if o.Held {
			senders = append(senders, rank)
		}
	}
	senders = slices.Compact(senders)
	if senders == nil {
		return nil
	}
	return []string{fmt.Sprintf("%s would go on only if a send were buffered, which a larger one is not; post the receive first, or use Sendrecv or Bsend", NameRanks(senders))}
}
