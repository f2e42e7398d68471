package sockets_test

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/test/testnet"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/internal/ucx/lane/lanetest"
	"github.com/gompi/gompi/ucx/internal/rdma"
	"github.com/gompi/gompi/ucx/internal/sockets"
	"github.com/gompi/gompi/ucx/internal/tcp"
)

type newLaneFunc func(*bootstrap.Job, sockets.Options) (lane.Lane, error)

// across assigns the ranks round-robin to a cluster's hosts, where all their sockets are made.
func across(c *testnet.Cluster, newLane newLaneFunc, o sockets.Options) lanetest.Config {
	return lanetest.Config{Apart: true, New: func(job *bootstrap.Job) (l lane.Lane, err error) {
		job.OneMachine = false
		host := c.Hosts[job.Rank%len(c.Hosts)]
		if err = host.Do(func() error { l, err = newLane(job, o); return err }); err == nil {
			probe(l).DialWithin(host.Do)
		}
		return l, err
	}}
}

// connectRails connects ranks 0 and 1 until both can send on that many rails.
func connectRails(j *lanetest.Job, rails int) {
	j.Connect(0, 1)
	j.Until("every rail", func() bool {
		return probe(j.Ranks[0].Lane).Usable(1) >= rails && probe(j.Ranks[1].Lane).Usable(0) >= rails
	})
}

// stream moves data from rank 0 to rank 1, and checks it.
func stream(t testing.TB, j *lanetest.Job, id uint64, data []byte) {
	t.Helper()
	receiver := j.Ranks[1]
	receiver.Targets[id] = make([]byte, len(data))
	o := j.Ranks[0].Stream(1, id, 0, data)
	j.Until("the stream", func() bool { return o.Done && receiver.Placed[id] >= len(data) })
	if o.Err != nil || !bytes.Equal(receiver.Targets[id], data) {
		t.Fatalf("the stream is wrong, or ended with %v", o.Err)
	}
}

func TestConformanceOnTwoLinksWithDecoys(t *testing.T) {
	c := testnet.Start(t, testnet.Options{Hosts: 3, Links: 2, Family: testnet.DualStack, Decoys: true})
	t.Run("tcp", func(t *testing.T) { lanetest.Run(t, across(c, tcp.New, sockets.Options{})) })
	if !testing.Short() {
		t.Run("portable", func(t *testing.T) { lanetest.Run(t, across(c, tcp.New, sockets.Options{Portable: true})) })
		t.Run("rdma", func(t *testing.T) { lanetest.Run(t, across(c, rdma.New, sockets.Options{})) })
	}
}

func TestChoiceOfInterfaces(t *testing.T) {
	c := testnet.Start(t, testnet.Options{Hosts: 2, Links: 2, Family: testnet.DualStack, Decoys: true})
	for list, want := range map[string][]string{
		"":                     {"eth0", "eth1"},
		"eth1":                 {"eth1"},
		"10.77.0.0/24":         {"eth0"},
		"fd77:1::/64":          {"eth1"},
		"^eth0":                {"eth1"},
		"docker0,dead0,eth0":   {"eth0"},
		"^10.0.0.0/8, docker0": {"eth0", "eth1"},
	} {
		j := lanetest.Start(t, across(c, tcp.New, sockets.Options{Iface: list}), 2)
		j.Each(func(r *lanetest.Rank) { r.Link(1-r.Job.Rank).Send(lane.Header{}, nil) })
		j.Until("both messages", func() bool { return len(j.Ranks[0].Messages)+len(j.Ranks[1].Messages) == 2 })
		connectRails(j, len(want))
		stream(t, j, 1, lanetest.Pattern(1, 1<<20))
		for rank, r := range j.Ranks {
			route, err := r.Lane.Route(1 - rank)
			via := strings.Split(route.Via, ", ")
			slices.Sort(via)
			if err != nil || route.Rails != len(want) || !slices.Equal(via, want) {
				t.Errorf("list %q: rank %d has the route %+v, %v; want %v", list, rank, route, err, want)
			}
		}
		if bound := probe(j.Ranks[0].Lane).Listeners(); list == "eth1" && slices.ContainsFunc(bound, func(a netip.AddrPort) bool {
			return a.Addr().IsUnspecified() || a.Addr().Unmap() == c.Hosts[0].Addr(0)
		}) {
			t.Errorf("list %q: listening on %v", list, bound)
		}
		j.Close()
	}
}

func TestIPv6Alone(t *testing.T) {
	c := testnet.Start(t, testnet.Options{Hosts: 2, Family: testnet.IPv6})
	stream(t, lanetest.Start(t, across(c, tcp.New, sockets.Options{}), 2), 1, lanetest.Pattern(1, 1<<20))
}

func TestPortRange(t *testing.T) {
	c := testnet.Start(t, testnet.Options{Hosts: 1})
	config := across(c, tcp.New, sockets.Options{PortRange: "5000-5002"})
	j := lanetest.Start(t, config, 3)
	j.Connect(0, 2)
	var ports []uint16
	for _, r := range j.Ranks {
		ports = append(ports, addressOf(r).Port())
	}
	slices.Sort(ports)
	if !slices.Equal(ports, []uint16{5000, 5001, 5002}) {
		t.Errorf("listening on %v", ports)
	}
	if _, err := config.New(j.Ranks[0].Job); err == nil || !strings.Contains(err.Error(), "every port from 5000 to 5002 is in use") {
		t.Errorf("a fourth rank got %v", err)
	}
}

func TestDeadAddressesEndInAnError(t *testing.T) {
	t.Parallel()
	c := testnet.Start(t, testnet.Options{Hosts: 2, Decoys: true})
	r := lanetest.Start(t, across(c, tcp.New, sockets.Options{Iface: "docker0,dead0", FailureTimeout: 100 * time.Millisecond}), 2).Ranks[0]
	r.Link(1).Send(lane.Header{}, nil)
	r.Wait("the failure", func() bool { return r.Broken[1] != nil })
	if got := r.Broken[1].Error(); !strings.Contains(got, "10.99.0.2:") || strings.Contains(got, "172.17.0.1") {
		t.Errorf("got %q", got)
	}
}

func TestPartitionIsBrokenButAFullPeerIsNot(t *testing.T) {
	t.Parallel()
	t.Run("linux", func(t *testing.T) { partitionAndFullPeer(t, sockets.Options{}) })
	t.Run("portable", func(t *testing.T) { partitionAndFullPeer(t, sockets.Options{Portable: true}) })
}

func partitionAndFullPeer(t *testing.T, o sockets.Options) {
	t.Parallel()
	o.FailureTimeout = 300 * time.Millisecond
	c := testnet.Start(t, testnet.Options{Hosts: 3})
	j := lanetest.Start(t, across(c, tcp.New, o), 3)
	r := j.Ranks[0]
	j.Connect(0, 1)
	j.Connect(0, 2)
	data := make([]byte, 24<<20)
	stalled := r.Stream(1, 1, 0, data) // rank 1 does not read for now
	if err := c.Partition(c.Hosts[0], c.Hosts[2]); err != nil {
		t.Fatal(err)
	}
	r.Link(2).Send(lane.Header{}, nil)
	r.Wait("the failure", func() bool { return r.Broken[2] != nil })
	if !strings.Contains(r.Broken[2].Error(), "has not answered") {
		t.Errorf("got %q", r.Broken[2])
	}
	if err := j.Await(stalled); err != nil {
		t.Errorf("the stream to a rank that was only slow ended with %v", err)
	}
	j.Ranks[2].Lane.Drop(0, r.Broken[2])
}

// The links are slow enough to be the limit even on a busy machine.
func TestStripesFollowTheLinks(t *testing.T) {
	c := testnet.Start(t, testnet.Options{Hosts: 2, Links: 2})
	for link, rate := range []int64{10e6, 40e6} {
		if err := c.Hosts[0].Shape(link, rate); err != nil {
			t.Fatal(err)
		}
	}
	j := lanetest.Start(t, across(c, tcp.New, sockets.Options{}), 2)
	connectRails(j, 2)
	stream(t, j, 1, lanetest.Pattern(1, 8<<20))
	written := probe(j.Ranks[0].Lane).Written(1)
	if slow, fast := written["eth0"], written["eth1"]; fast < 2*slow || fast > 10*slow {
		t.Errorf("links of 10 and 40 Mbit/s carried %d and %d bytes", slow, fast)
	}
	if route, _ := j.Ranks[0].Lane.Route(1); route.Message.PerByte < 50 {
		t.Errorf("50 Mbit/s is priced at %g ns a byte", route.Message.PerByte)
	}
}
