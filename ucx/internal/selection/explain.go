package selection

import (
	"fmt"
	"math"
	"strings"

	"github.com/gompi/gompi/internal/ucx/worker"
)

// Explain returns the table for a peer, and a sentence on why its lane won. It
// opens no connection.
func (s *Selector) Explain(rank int, learned worker.Policy) (table []worker.Choice, why string, err error) {
	ct, err := s.choose(rank)
	if err != nil {
		return nil, "", err
	}
	if p, ok := learned.(*costTable); ok {
		ct.bands = p.bands
	}
	table = []worker.Choice{{UpTo: ct.EagerLimit, Lane: ct.Lane.Name(), Protocol: "eager", Cost: ct.Route.Message}}
	protocols := [worker.Protocols]string{"rendezvous, pipelined copy", "rendezvous, stream", "rendezvous, read", "rendezvous, split read and write"}
	for size := 2 * ct.EagerLimit; size <= 1<<30; size *= 2 {
		m := ct.Pick(size, worker.Situation{Contiguous: true, Registered: true})
		c := worker.Choice{UpTo: size, Lane: ct.Lane.Name(), Protocol: protocols[m]}
		if m >= worker.ByRead {
			c.Lane = ct.Registrar.Name()
		}
		c.Cost, c.Measured = ct.cost(m, size)
		if last := &table[len(table)-1]; last.Protocol == c.Protocol && last.Cost == c.Cost {
			last.UpTo = size
		} else {
			table = append(table, c)
		}
	}
	table[len(table)-1].UpTo = math.MaxInt
	return table, s.compareLanes(rank, &ct), nil
}

func (s *Selector) compareLanes(rank int, ct *costTable) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s has the lowest latency", ct.Lane.Name())
	if ct.Route.Via != "" {
		fmt.Fprintf(&b, ", via %s", ct.Route.Via)
	}
	for _, l := range s.Lanes {
		if l == ct.Lane || l.Name() == "self" {
			continue
		}
		if route, err := s.route(l, rank); err != nil {
			fmt.Fprintf(&b, "; %s: %v", l.Name(), err)
		} else {
			fmt.Fprintf(&b, "; %s would take %.2g us", l.Name(), route.Message.Latency/1000)
		}
	}
	return b.String()
}
