package exchange

import (
	"fmt"
	"testing"

	"github.com/gompi/gompi/internal/base/cores"
)

func TestBuildJob(t *testing.T) {
	at := func(host, kernel, network, cpus string, quotas ...cores.Quota) rankInfo {
		return rankInfo{Host: host, Network: network, Allowance: cores.Allowance{Kernel: kernel, CPUs: cpus, Quotas: quotas}}
	}
	a, b := at("a", "1", "n", "0-1"), at("b", "2", "n", "0-1")
	large, pod := at("a", "1", "n", "0-15"), at("p", "1", "m", "0-15", cores.Quota{Cgroup: 7, CPUs: 1})
	for _, c := range []struct {
		name   string
		ranks  []rankInfo
		placed []int
		want   string // nodes, hosts, one machine, oversubscribed, GOMAXPROCS
	}{
		{"two hosts", []rankInfo{b, a, b}, []int{1, 0, 1}, "[0 1 0] [b a] false false 2"},
		{"split by the launcher", []rankInfo{a, a, a}, []int{0, 0, 1}, "[0 0 1] [a a] true true 2"},
		{"bound to cores", []rankInfo{at("a", "1", "n", "0"), at("a", "1", "n", "1")}, nil, "[0 0] [a] true false 2"},
		{"containers on one core", []rankInfo{at("a", "1", "n", "0"), at("a", "1", "m", "0")}, []int{0, 0}, "[0 1] [a a] false true 2"},
		{"a neighbour's quota", []rankInfo{large, large, pod, pod}, nil, "[0 0 1 1] [a p] false false 4"},
		{"its own quota", []rankInfo{pod, pod, large}, nil, "[0 0 1] [p a] false true 2"},
		{"a crowded neighbour on its node", []rankInfo{large, at("a", "1", "n", "0"), at("a", "1", "n", "0")}, nil, "[0 0 0] [a] true true 15"},
	} {
		job := buildJob(c.ranks, 0, c.placed)
		share := shareCores(c.ranks, job)
		if got := fmt.Sprint(job.Node, job.Hosts, job.OneMachine, share.Oversubscribed, share.Procs()); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
