package diag

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
)

const (
	// dumpPerGoroutine is room for a goroutine that waits in the library.
	dumpPerGoroutine = 2 << 10
	maxDump          = 1 << 30
)

// Dump returns the stacks of all goroutines, and whether they all fit. It stops
// the world meanwhile.
func Dump() (text string, whole bool) {
	for size := 64<<10 + runtime.NumGoroutine()*dumpPerGoroutine; ; size *= 4 {
		buf := make([]byte, min(size, maxDump))
		if n := runtime.Stack(buf, true); n < len(buf) || n == maxDump {
			return string(buf[:n]), n < len(buf)
		}
	}
}

// StackOf returns one goroutine's entry of a dump, which must have it.
func StackOf(dump string, id int) string {
	entry := dump[strings.Index("\n"+dump, "\ngoroutine "+strconv.Itoa(id)+" "):]
	entry, _, _ = strings.Cut(entry, "\n\n")
	return entry
}

// Self returns the id of the calling goroutine.
func Self() int {
	buf := make([]byte, 64)
	return Goroutines(string(buf[:runtime.Stack(buf, false)]))[0].ID
}

// MainGoroutine is the id of the goroutine that runs main.
const MainGoroutine = 1

// Goroutine is one entry of a dump.
type Goroutine struct {
	ID     int `json:"id"`
	Parent int `json:"-" msgpack:"-"`
	// State is the runtime's word, such as "running" or "chan receive".
	State string `json:"state"`
	Site

	// Library is set for one that does the library's or the runtime's own work.
	Library bool `json:"-" msgpack:"-"`
	// Parked is set for one that waits for other ranks, inside a call.
	Parked bool `json:"-" msgpack:"-"`
	// Locking is set for one that waits for the worker's lock, and Panicking for one in a panic.
	Locking, Panicking bool `json:"-" msgpack:"-"`
}

// OnChannel reports whether the goroutine waits for a channel, perhaps a timer's.
func (g *Goroutine) OnChannel() bool {
	return g.State == "select" || g.State == "chan receive" || g.State == "chan send"
}

func (g *Goroutine) receiving() bool { return g.State == "chan receive" }

// Active reports whether the goroutine will go on by itself: it is running,
// sleeping or in I/O. A state that is not known to be a wait counts too.
func (g *Goroutine) Active() bool {
	return !strings.HasPrefix(g.State, "select") && !strings.HasPrefix(g.State, "chan ") &&
		!strings.HasPrefix(g.State, "sync.") && g.State != "coroutine"
}

// Goroutines parses a dump.
func Goroutines(dump string) []Goroutine {
	var all []Goroutine
	for entry := range strings.SplitSeq(dump, "\n\n") {
		if g, ok := readGoroutine(strings.Split(strings.TrimSpace(entry), "\n")); ok {
			all = append(all, g)
		}
	}
	return all
}

func readGoroutine(lines []string) (g Goroutine, ok bool) {
	head, ok := strings.CutPrefix(lines[0], "goroutine ")
	if !ok {
		return g, false
	}
	id, _, _ := strings.Cut(head, " ")
	g.ID, _ = strconv.Atoi(id)
	_, state, _ := strings.Cut(head, "[")
	g.State = state[:max(strings.IndexAny(state, ",]"), 0)]
	g.State, _, _ = strings.Cut(g.State, " labels:")

	var frames []frameInfo
	for i := 1; i+1 < len(lines); i++ {
		place, isPlace := strings.CutPrefix(lines[i+1], "\t")
		if creator, created := strings.CutPrefix(lines[i], "created by "); created {
			_, parent, _ := strings.Cut(creator, " in goroutine ")
			g.Parent, _ = strconv.Atoi(parent)
			break
		} else if isPlace {
			frames = append(frames, readFrame(lines[i], place))
		}
	}
	inside := func(p methodPattern) bool {
		return slices.ContainsFunc(frames, func(f frameInfo) bool { return p.matches(f.function) })
	}
	var found owner
	g.Site, found = siteOf(frames)
	idle := !slices.ContainsFunc(frames, func(f frameInfo) bool { return !strings.HasPrefix(f.function, "runtime.") })
	g.Library = found == library || idle || slices.ContainsFunc(frames, func(f frameInfo) bool { return hasAnyPrefix(f.function, runtimeServices) })
	g.Panicking = slices.ContainsFunc(frames, func(f frameInfo) bool { return f.function == "panic" })
	g.Locking = inside(lockMethods)
	if g.Locking {
		g.State = "running" // nobody holds the worker's lock for long
	}
	if g.Active() && inside(fileMethods) {
		g.Library = false // it will end a request or a wait, however long the file system takes
	}
	g.Parked = !g.Active() && (inside(parkMethod) || inside(fenceMethods) || inside(deferredFinalizeMethod)) || inside(pollMethod)
	return g, true
}

func readFrame(call, place string) (f frameInfo) {
	f.function = call[:max(strings.LastIndexByte(call, '('), 0)]
	place, _, _ = strings.Cut(place, " +0x")
	if colon := strings.LastIndexByte(place, ':'); colon >= 0 {
		line, _, _ := strings.Cut(place[colon+1:], " ")
		f.file = place[:colon]
		f.line, _ = strconv.Atoi(line)
	}
	return f
}

// Unparked returns the program's goroutines that are not parked in a call, the
// active ones first.
func Unparked(all []Goroutine) []Goroutine {
	var active, waiting []Goroutine
	for _, g := range all {
		switch {
		case g.Library || g.Parked:
		case g.Active():
			active = append(active, g)
		default:
			waiting = append(waiting, g)
		}
	}
	return append(active, waiting...)
}

// Distinct keeps the first of the goroutines that have one state and place.
func Distinct(all []Goroutine) []Goroutine {
	seen := map[Goroutine]bool{}
	return slices.DeleteFunc(all, func(g Goroutine) bool {
		g.ID, g.Parent = 0, 0
		repeated := seen[g]
		seen[g] = true
		return repeated
	})
}
