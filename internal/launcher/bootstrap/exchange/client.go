// Package exchange builds a bootstrap.Client from nothing but an allgather, for
// jobs that gompirun did not start. It owns the first exchange, from which the
// ranks derive the job's nodes, id and secret. Package tcpstar supplies an
// allgather of its own. Under a process manager, Join makes one from a tree of connections.
package exchange

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/gompi/gompi/internal/base/cores"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/frame"
)

// Exchange is what a job needs from a launcher other than gompirun.
type Exchange interface {
	// Allgather gives every rank every rank's body. Calls do not overlap.
	Allgather(body []byte) (*bootstrap.SharedTable, error)
	// Abort ends the other ranks.
	Abort(code int, cause string)
	// Finalize lets this rank exit without ending the others.
	Finalize() error
}

// Client implements bootstrap.Client over an Exchange.
type Client struct {
	bootstrap.KVS
	job      *bootstrap.Job
	Exchange Exchange
	Procs    int        // the GOMAXPROCS that suits this rank's share of the CPUs
	fencing  sync.Mutex // held across Allgather and Finalize
}

// rankInfo is what each rank contributes to the first exchange.
type rankInfo struct {
	Version int
	Host    string
	Network string // the network namespace
	cores.Allowance
	Seed []byte // from rank 0: makes the job's id and secret
}

func localRankInfo() rankInfo {
	me := rankInfo{Version: bootstrap.WireVersion, Host: HostName(), Allowance: cores.Current()}
	me.Network, _ = os.Readlink("/proc/self/ns/net")
	return me
}

// HostName returns this host's name, or "localhost" if it has none.
func HostName() string {
	name, err := os.Hostname()
	if err != nil {
		return "localhost"
	}
	return name
}

// NewClient runs the first exchange and derives the job from it. The slice
// placed gives each rank's node according to the launcher, or is nil. If key is
// not empty, it goes into the job's secret, so that an eavesdropper on the
// exchange cannot derive that secret.
func NewClient(e Exchange, rank, size int, placed []int, key []byte) (*Client, error) {
	me := localRankInfo()
	if rank == 0 {
		me.Seed = []byte(rand.Text() + rand.Text())
	}
	body, err := frame.Encode(&me)
	if err != nil {
		return nil, err
	}
	table, err := e.Allgather(body)
	if err != nil {
		return nil, err
	}
	ranks, err := decodeRanks(table.Table, size)
	table.Close()
	if err != nil {
		return nil, err
	}
	job := buildJob(ranks, rank, placed)
	share := shareCores(ranks, job)
	job.Oversubscribed = share.Oversubscribed
	derive := func(purpose string) [32]byte {
		mac := hmac.New(sha256.New, key)
		mac.Write(append([]byte(purpose), ranks[0].Seed...))
		return [32]byte(mac.Sum(nil))
	}
	job.ID, job.Secret = fmt.Sprintf("%.6x", derive("id")), derive("secret")
	return &Client{job: job, Exchange: e, Procs: share.Procs()}, nil
}

// decodeRanks reads the table of the first exchange. The ranks of a node mostly say the same.
func decodeRanks(table bootstrap.Table, size int) ([]rankInfo, error) {
	ranks := make([]rankInfo, size)
	var previous []byte
	for i := range ranks {
		body, err := table.Entry(i)
		if err != nil {
			return nil, err
		}
		if i > 0 && bytes.Equal(body, previous) {
			ranks[i] = ranks[i-1]
			continue
		}
		other, err := frame.Read[rankInfo](bytes.NewReader(body))
		if err != nil || other.Version != bootstrap.WireVersion {
			return nil, fmt.Errorf("version mismatch: rank %d does not speak protocol %d; build all programs from one release of gompi", i, bootstrap.WireVersion)
		}
		ranks[i], previous = *other, body
	}
	return ranks, nil
}

// buildJob derives the job's nodes. Ranks share a node if the launcher placed
// them together and they have the same host name, kernel and network namespace.
func buildJob(ranks []rankInfo, rank int, placed []int) *bootstrap.Job {
	type place struct {
		host, kernel, network string
		placed                int
	}
	job := &bootstrap.Job{Rank: rank, Size: len(ranks), OneMachine: true}
	me := ranks[rank]
	nodes := map[place]int{}
	for i, r := range ranks {
		p := place{host: r.Host, kernel: r.Kernel, network: r.Network}
		if placed != nil {
			p.placed = placed[i]
		}
		if _, known := nodes[p]; !known {
			nodes[p] = len(job.Hosts)
			job.Hosts = append(job.Hosts, r.Host)
		}
		job.Node = append(job.Node, nodes[p])
		job.OneMachine = job.OneMachine && r.Kernel == me.Kernel && r.Network == me.Network
	}
	return job
}

// shareCores returns this rank's share of its machine's CPUs. The ranks of a node agree on
// whether they are oversubscribed.
func shareCores(ranks []rankInfo, job *bootstrap.Job) cores.Share {
	var neighbours []int
	var groups []cores.Group
	for rank, r := range ranks {
		if r.Kernel == ranks[job.Rank].Kernel {
			neighbours, groups = append(neighbours, rank), append(groups, cores.Group{Allowance: r.Allowance, Processes: 1})
		}
	}
	shares := cores.Divide(groups)
	own := shares[slices.Index(neighbours, job.Rank)]
	for i, rank := range neighbours {
		own.Oversubscribed = own.Oversubscribed || shares[i].Oversubscribed && job.Node[rank] == job.Node[job.Rank]
	}
	return own
}

func (c *Client) Job() *bootstrap.Job         { return c.job }
func (c *Client) Listen(bootstrap.Listener)   {}
func (c *Client) Report(string, []byte) error { return nil }

func (c *Client) Fence() error {
	c.fencing.Lock()
	defer c.fencing.Unlock()
	body, err := c.TakePuts()
	var table *bootstrap.SharedTable
	if err == nil {
		table, err = c.Exchange.Allgather(body)
	}
	if err != nil {
		return fmt.Errorf("fence: %w", err)
	}
	c.AddTable(table)
	return nil
}

func (c *Client) Abort(code int, cause string) {
	code = bootstrap.FailureCode(code)
	cause = fmt.Sprintf("rank %d on %s aborted: %s", c.job.Rank, c.job.Hosts[c.job.Node[c.job.Rank]], cause)
	fmt.Fprintln(os.Stderr, "gompi:", cause)
	c.Exchange.Abort(code, cause)
	os.Exit(code)
}

func (c *Client) Finalize() error {
	c.fencing.Lock()
	defer c.fencing.Unlock()
	defer c.DropTables()
	return c.Exchange.Finalize()
}
