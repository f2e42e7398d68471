package lanetest

import (
	"math/rand/v2"
	"os"
	"runtime"
	"testing"
	"time"
)

// Run checks a lane against the contract of package lane, including Streamer
// and Registrar if it has them. The calling test must not be parallel: some
// checks count the process's allocations, goroutines and descriptors.
func Run(t *testing.T, c Config) {
	type check struct {
		name string
		run  func(*testing.T, Config)
	}
	checks := []check{
		{"Routes", routes},
		{"NoAddressNoRoute", noAddress},
		{"EverySizeInOrder", everySize},
		{"FullLink", fullLink},
		{"FlushNeedsNoPoll", flush},
		{"ReplyFromDeliver", replies},
		{"AllToAllAtOnce", allToAll},
		{"SleepersWake", sleepers},
		{"SendDuringSleep", sendDuringSleep},
		{"IdleLaneSleeps", idle},
		{"CloseLosesNothing", orderlyClose},
		{"Drop", drop},
		{"CloseReleases", releases},
	}
	if !c.Allocates {
		checks = append(checks, check{"NoAllocation", noAllocation})
	}
	probe := Start(t, c, 2)
	if probe.streams() {
		checks = append(checks,
			check{"Streams", streams},
			check{"StreamsBothWaysAsleep", streamsAsleep},
			check{"DiscardedStream", discardedStream},
			check{"AbortedStream", abortedStream},
			check{"DropDuringStream", dropDuringStream})
	}
	if probe.registers() {
		checks = append(checks,
			check{"ReadAndWrite", readWrite},
			check{"Refusals", refusals},
			check{"Atomics", atomics},
			check{"ManyOperations", manyOperations},
			check{"FullRegionTable", fullTable},
			check{"OperationDuringSleep", operationDuringSleep},
			check{"DropDuringOperations", dropDuringOperations})
	}
	probe.Close()
	for _, each := range checks {
		t.Run(each.name, func(t *testing.T) { each.run(t, c) })
	}
}

// Pattern returns n bytes that depend on seed and do not repeat.
func Pattern(seed, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data) // never fails
	return data
}

// Descriptors counts the process's open descriptors.
func Descriptors(t testing.TB) int {
	t.Helper()
	dir, err := os.Open("/dev/fd")
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		t.Fatal(err)
	}
	return len(names)
}

func releases(t *testing.T, c Config) {
	use := func() {
		j := Start(t, c, 3)
		j.Connect(0, 1)
		j.Connect(2, 1)
		j.Ranks[0].Link(2).Send(header(0), nil) // still connecting
		j.Close()
	}
	use() // lets the runtime open what it keeps for good
	goroutines, descriptors := runtime.NumGoroutine(), Descriptors(t)
	use()
	if now := Descriptors(t); now > descriptors {
		t.Errorf("%d descriptors are open, up from %d", now, descriptors)
	}
	// A goroutine is counted for a moment after it has said that it is done.
	for start := time.Now(); runtime.NumGoroutine() > goroutines; time.Sleep(time.Millisecond) {
		if time.Since(start) > hangTimeout {
			t.Fatalf("%d goroutines run, up from %d", runtime.NumGoroutine(), goroutines)
		}
	}
}

// unbroken fails the test if any rank was told of a broken peer.
func (j *Job) unbroken() {
	j.t.Helper()
	for rank, r := range j.Ranks {
		for peer, cause := range r.Broken {
			j.t.Errorf("rank %d reports peer %d broken: %v", rank, peer, cause)
		}
	}
}
