package hosts

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func mustList(t *testing.T, text string) []Host {
	t.Helper()
	hosts, err := ParseList(text)
	if err != nil {
		t.Fatal(err)
	}
	return hosts
}

// layout spells each rank's host, or the error.
func layout(m *Map, err error) string {
	if err != nil {
		return err.Error()
	}
	var b strings.Builder
	for _, node := range m.Node {
		b.WriteString(m.Hosts[node].Name)
	}
	return b.String()
}

func TestPlace(t *testing.T) {
	byNode := Policy{ByNode: true}
	for _, c := range []struct {
		hosts  string
		policy Policy
		counts []int
		want   string
	}{
		{"a:2,b", Policy{}, []int{0}, "aab"},
		{"a:4,b:4", Policy{}, []int{3}, "aaa"},
		{"a,b", Policy{}, []int{5}, "aaabb"},
		{"a:2,b", Policy{}, []int{6}, "aaaabb"},
		{"a,b:4", Policy{}, []int{6}, "abbbbb"},
		{"h:0,a,b max_slots=1", Policy{}, []int{4}, "aaab"},
		{"a:2,b:2", Policy{}, []int{1, 0}, "aabb"},
		{"a,b", Policy{}, []int{3, 1}, "aabb"},
		{"a:3,b", byNode, []int{0}, "abaa"},
		{"a:2,b,c", byNode, []int{7}, "abcabca"},
		{"a:2,b:2", byNode, []int{1, 2}, "aba"},
		{"a,b:8", Policy{PerNode: 2}, []int{0}, "aabb"},
		{"a,b", Policy{PerNode: 2}, []int{3}, "aab"},
		{"a,b", Policy{PerNode: 2, ByNode: true}, []int{0}, "abab"},
		{"a,b", Policy{PerNode: 2, Wrap: true}, []int{7}, "aabbaab"},
		{"a,b", Policy{PerNode: 2, Wrap: true}, []int{1, 3}, "aabb"},
		{"a,b", Policy{PerNode: 2}, []int{5}, "5 ranks do not fit: at 2 per host there is room for 4"},
		{"a max_slots=2", Policy{}, []int{3}, "3 ranks do not fit: max_slots leaves room for 2"},
		{"a", Policy{}, []int{0, 0}, "p1: no slot is left: give each program its own -np"},
		{"a:0", Policy{}, []int{1}, "no host has any slots"},
		{"a", Policy{}, []int{1 << 40}, "cannot start 1099511627776 ranks: a job has 1 to 1048576"},
	} {
		var programs []Program
		for i, n := range c.counts {
			programs = append(programs, Program{Name: fmt.Sprint("p", i), Count: n})
		}
		expect(t, fmt.Sprint(c), layout(Place(mustList(t, c.hosts), programs, c.policy)), c.want)
	}
}

func TestDisplayProgramsWithTheirOwnHosts(t *testing.T) {
	m, err := Place(mustList(t, "a:3,b:3,idle"), []Program{
		{Name: "boss", Hosts: mustList(t, "b")},
		{Name: "worker", Count: 6, Hosts: mustList(t, "a:4,b:3")},
	}, Policy{ByNode: true})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "map", m.String(), `HOST  SLOTS  RANKS    PROGRAM
b     1      0        boss
b     1      2,4      worker
a     4      1,3,5-6  worker
`)
}

func TestNoHostOverflowsWhileAnotherHasAFreeSlot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var hosts []Host
		for i, slots := range rapid.SliceOfN(rapid.IntRange(1, 5), 1, 6).Draw(t, "slots") {
			hosts = append(hosts, Host{Name: string(rune('a' + i)), Slots: slots})
		}
		var programs []Program
		total := 0
		for _, n := range rapid.SliceOfN(rapid.IntRange(1, 20), 1, 3).Draw(t, "counts") {
			programs, total = append(programs, Program{Count: n}), total+n
		}
		got := layout(Place(hosts, programs, Policy{ByNode: rapid.Bool().Draw(t, "by node")}))
		var over, under bool
		for _, h := range hosts {
			n := strings.Count(got, h.Name)
			over, under = over || n > h.Slots, under || n < h.Slots
		}
		if len(got) != total || over && under {
			t.Fatalf("%d ranks were placed as %s", total, got)
		}
	})
}
