//go:build system && linux

package scale

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/testnet"
)

var outage = flag.Duration("outage", 18*time.Second, "the length of the outages, under the default failure timeout of 20 s")

// cutOff unplugs hosts for the length of an outage.
func cutOff(t *testing.T, hosts ...*testnet.Host) {
	t.Helper()
	for _, h := range hosts {
		must(t, h.Unplug(0))
		time.AfterFunc(*outage, func() { _ = h.Plug(0) }) // the job fails without it
	}
	time.Sleep(*outage)
}

// The jobs run side by side, since they mostly wait. In each, some ranks print and the last is blocked.
func TestOutages(t *testing.T) {
	t.Parallel()
	chatter := func(c *testnet.Cluster, args ...string) *job {
		args = append(args, "--on-deadlock", "abort", "-x", "STOP", "-H", c.HostList(1), rank, "chatter")
		j := start(t, c.Head, args...)
		j.awaitRanks(len(c.Hosts))
		return j
	}
	flat, tree := testnet.Start(t, testnet.Options{Hosts: 2, SSH: true}), testnet.Start(t, testnet.Options{Hosts: 4, SSH: true})
	// Here gompirun reaches nothing but sshd, so its links have to wait for TCP.
	walled := testnet.Start(t, testnet.Options{Hosts: 2, SSH: true})
	_, err := walled.Head.Run("nft", "add table inet wall; add chain inet wall output { type filter hook output priority 0; }; add rule inet wall output tcp dport != 22 drop")
	must(t, err)
	jobs := map[*testnet.Cluster]*job{flat: chatter(flat, gompirun), tree: chatter(tree, narrow, gompirun, "--encrypt"), walled: chatter(walled, gompirun)}
	slurm := testnet.Start(t, testnet.Options{Hosts: 2, Slurm: true})
	jobs[slurm] = chatter(slurm, "salloc", "--quiet", "--nodes=2", gompirun)
	awaitLifelines(t, flat, 2)
	awaitLifelines(t, tree, 2)
	alone := testnet.Start(t, testnet.Options{Hosts: 2})
	ranks := startWithoutLauncher(t, alone, "chatter")
	for _, j := range ranks {
		j.awaitRanks(1)
	}

	cutOff(t, flat.Hosts[1], tree.Hosts[0], walled.Head, slurm.Hosts[1], alone.Hosts[1])
	ranks[0].stopChatter()
	for _, j := range jobs {
		j.stopChatter()
	}
	for c, j := range jobs {
		j.ends(0)
		j.hasEveryLine(len(c.Hosts))
		awaitClean(t, c.Hosts...)
	}
	for _, j := range ranks {
		j.ends(0)
	}
}

// startWithoutLauncher starts a rank on each host.
func startWithoutLauncher(t *testing.T, c *testnet.Cluster, mode string, env ...string) (ranks []*job) {
	for i, h := range c.Hosts {
		args := []string{fmt.Sprint("RANK=", i), fmt.Sprint("WORLD_SIZE=", len(c.Hosts)), "MASTER_ADDR=node1", "MASTER_PORT=29500", "GOMPI_SECRET=s"}
		ranks = append(ranks, start(t, h, append(append(args, env...), rank, mode)...))
	}
	return ranks
}

func TestResets(t *testing.T) {
	t.Parallel()
	c := testnet.Start(t, testnet.Options{Hosts: 4, SSH: true})
	j := start(t, c.Head, narrow, gompirun, "-x", "STOP", "-H", c.HostList(1), rank, "chatter")
	j.awaitRanks(4)
	awaitLifelines(t, c, 2)
	// The first round ends ssh, and the second the connections that have taken its place.
	for range 2 {
		for _, h := range c.Hosts {
			must(t, c.Reset(c.Head, h))
		}
		eventually(t, func() string {
			if peers := headsPeers(t, c, ""); len(peers) > 0 {
				return fmt.Sprint("gompirun still has connections to ", peers)
			}
			return ""
		})
		must(t, c.Heal())
		awaitLifelines(t, c, 2)
	}
	j.stopChatter()
	j.ends(0)
	j.hasEveryLine(4)
	awaitClean(t, c.Hosts...)
}
