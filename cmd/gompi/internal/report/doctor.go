package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
)

func doctorSection(d *result.Doctor) *section {
	s := &section{Title: "Cluster", Verdict: "gompi doctor found nothing wrong."}
	s.fact("Size", counted(len(d.Nodes), "node"))
	if r := d.Run; r != nil {
		s.fact("Started", when(r.Start))
		s.fact("Release", r.Release)
		s.fact("Command", strings.Join(r.Command, " "))
	}
	for _, note := range d.Notes {
		s.fact("Note", note)
	}
	for _, f := range d.Findings {
		s.Findings = append(s.Findings, f.Text)
	}
	nodes := axis{Noun: "node"}
	var memory, compute float64
	for _, n := range d.Nodes {
		nodes.Labels, memory, compute = append(nodes.Labels, n.Name), max(memory, n.Memory*giga), max(compute, n.Compute)
	}
	for _, n := range d.Networks {
		s.addNetwork(&n, nodes)
	}
	t := newTable("", "Node|Memory copy|Arithmetic|Clock offset")
	for _, n := range d.Nodes {
		t.add(text(n.Name), withBar(rate(n.Memory*giga), memory), withBar(numeric(fmt.Sprintf("%.3g GFLOP/s", n.Compute), n.Compute), compute),
			numeric(fmt.Sprintf("%+.0f ± %.0f µs", n.ClockOffset, n.ClockError), n.ClockOffset))
	}
	s.add("Nodes", "Speeds are those of one core.", nil, t)
	return s
}

func (s *section) addNetwork(n *result.Network, nodes axis) {
	bandwidth, latency := pairMap("Bandwidth", inRate, low, nodes), pairMap("Latency", inSeconds, high, nodes)
	loss, lossy := pairMap("Retransmitted", inShare, high, nodes), slices.ContainsFunc(n.Links, func(l result.Link) bool { return l.Retransmitted > 0 })
	t := newTable("Links, the slowest first", "From|To|Bandwidth|Latency|Retransmitted|Lane or error")
	slices.SortStableFunc(n.Links, func(a, b result.Link) int { return cmp.Compare(a.Bandwidth, b.Bandwidth) })
	for _, l := range n.Links {
		bandwidth.set(l.From, l.To, l.Bandwidth*giga)
		if l.Error == "" {
			latency.set(l.From, l.To, l.Latency*micro)
		}
		if lossy {
			loss.set(l.From, l.To, l.Retransmitted)
		}
		t.add(text(nodes.Labels[l.From]), text(nodes.Labels[l.To]), rate(l.Bandwidth*giga), seconds(l.Latency*micro),
			numeric(fmt.Sprintf("%.2f%%", 100*l.Retransmitted), l.Retransmitted), text(cmp.Or(l.Error, l.Lane)))
	}
	title, note := "Rail "+n.Name, ""
	if n.Name == result.Lanes {
		title = "Links, as a job uses them"
	}
	if n.Sampled {
		note = "Only a sample of the pairs was measured."
	}
	s.add(title, note, []*chart{bandwidth, latency, loss}, t)
}
