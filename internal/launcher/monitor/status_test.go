package monitor

import (
	"context"
	"slices"
	"testing"

	"github.com/gompi/gompi/internal/launcher/jobport"
	"github.com/gompi/gompi/internal/mpi/diag"
)

// activityOf returns what a rank of four reports after each has sent each other 20 MB at 100 MB/s,
// except for the slow sender.
func activityOf(rank, slowSender int) *diag.Activity {
	a := &diag.Activity{Elapsed: 10, Observed: 1}
	for peer := range 4 {
		l := diag.Link{Peer: peer, Interface: "eth0", Sent: 20e6, Speed: 100e6, Measured: true}
		if rank == slowSender {
			l.Speed = 5e6
		}
		if peer != rank {
			a.Links = append(a.Links, l)
		}
	}
	return a
}

func TestStatusNamesOnlyALinkThatStaysSlow(t *testing.T) {
	const none, ended = -1, -2
	for name, c := range map[string]struct {
		// slowSender has an entry for each watch that the monitor may ask for.
		slowSender map[string]int
		want       []string
	}{
		"healthy":      {map[string]int{diag.AskActivity: none}, nil},
		"a stall":      {map[string]int{diag.AskActivity: 1, diag.AskRecheck: none}, nil},
		"the job ends": {map[string]int{diag.AskActivity: 1, diag.AskRecheck: ended}, nil},
		"a slow link":  {map[string]int{diag.AskActivity: 1, diag.AskRecheck: 1}, []string{"h1"}},
	} {
		m := &Monitor{Hosts: []string{"h0", "h1", "h2", "h3"}}
		m.Query = func(_ context.Context, topic string) []Answer {
			answers := make([]Answer, len(m.Hosts))
			slow, watch := c.slowSender[topic]
			if !watch {
				if topic == diag.AskRecheck {
					t.Errorf("%s: the ranks were watched again", name)
				}
				return answers
			}
			if slow == ended {
				return nil
			}
			for rank := range answers {
				var err error
				if answers[rank].Body, err = diag.Encode(activityOf(rank, slow)); err != nil {
					t.Error(err)
				}
			}
			return answers
		}
		status := m.status(t.Context(), jobport.Ranks)
		var got []string
		for _, b := range status.Findings {
			got = append(got, b.Hosts...)
		}
		if !slices.Equal(got, c.want) || len(status.Links()) != 12 {
			t.Errorf("%s: %v are named, want %v, with %d links", name, got, c.want, len(status.Links()))
		}
	}
}
