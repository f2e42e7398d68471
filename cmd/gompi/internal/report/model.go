package report

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/gompi/gompi/collectives"
)

// This file shows the files that describe the cost model: those of gompi info and gompi tune.

func infoSection(document []byte) (*section, error) {
	var info struct {
		Choice, Reason string
		Algorithms     []struct {
			Algorithm, Unusable              string
			Time, LatencyTerm, BandwidthTerm float64
			Rounds, Egress                   int
		}
	}
	if err := json.Unmarshal(document, &info); err != nil {
		return nil, err
	}
	s := &section{Title: "Choice of algorithm"}
	s.fact("Choice", info.Choice+", because "+info.Reason)
	slowest := 0.0
	for _, a := range info.Algorithms {
		slowest = max(slowest, a.Time*micro)
	}
	t := newTable("", "Algorithm|Predicted time|Latency term|Bandwidth term|Rounds|Egress of a node|Unusable, because")
	for _, a := range info.Algorithms {
		t.add(text(a.Algorithm), withBar(seconds(a.Time*micro), slowest), seconds(a.LatencyTerm*micro), seconds(a.BandwidthTerm*micro),
			count(a.Rounds), size(a.Egress), text(a.Unusable))
	}
	s.add("Algorithms", "", nil, t)
	return s, nil
}

func tuningSection(document []byte) (*section, error) {
	tuning, err := collectives.ReadTuning(bytes.NewReader(document))
	if err != nil {
		return nil, err
	}
	s := &section{Title: "Tuning"}
	s.fact("Links of a node", fmt.Sprint(max(tuning.Links, 1)))
	levels, times := newTable("", "Level|Latency|Bandwidth"), &chart{Title: "Time of one message", Unit: inSeconds}
	add := func(name string, l collectives.Level) {
		if l.Bandwidth <= 0 {
			return
		}
		for bytes := 8; bytes <= 32<<20; bytes *= 4 {
			times.plot(curve{Name: name, Color: len(levels.Rows), Dashed: true}, bytes, l.Latency+float64(bytes)/l.Bandwidth, "")
		}
		levels.add(text(name), seconds(l.Latency), rate(l.Bandwidth))
	}
	add("within a node", tuning.Node)
	add("between NUMA nodes", tuning.NUMA)
	add("between nodes", tuning.Network)
	for i, l := range tuning.Uplinks {
		add(fmt.Sprintf("uplinks of level %d", i+1), l)
	}
	s.add("Model", "", []*chart{times}, levels)
	limit := func(c cell) cell {
		if c.Value == 0 {
			c.Text = "any"
		}
		return c
	}
	rules := newTable("", "Operation|Ranks|Nodes|From|Up to|Algorithm")
	for _, r := range tuning.Rules {
		rules.add(text(string(r.Operation)), limit(count(r.Ranks)), limit(count(r.Nodes)), limit(size(r.MinBytes)), limit(size(r.MaxBytes)), text(string(r.Algorithm)))
	}
	s.add("Rules", "They are tried in order.", nil, rules)
	return s, nil
}
