//go:build system && linux

package links

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/testnet"
	"github.com/gompi/gompi/mpi"
)

// rounds runs a checked allreduce of 2 MiB, and one more for each line of rank 0's input.
func rounds(world *mpi.Comm) error {
	input := bufio.NewScanner(os.Stdin)
	for round := 1; ; round++ {
		data := slices.Repeat([]int{round + world.Rank()}, 1<<18)
		if err := mpi.Allreduce(world, data, data, mpi.Sum); err != nil {
			return err
		}
		if n := world.Size(); slices.Min(data) != n*round+n*(n-1)/2 || slices.Max(data) != data[0] {
			return errors.New("wrong result")
		}
		more := []bool{false}
		if world.Rank() == 0 {
			fmt.Println("round", round)
			more[0] = input.Scan()
		}
		if err := mpi.Bcast(world, more, 0); err != nil || !more[0] {
			return err
		}
	}
}

func (j *job) nextRound() {
	_, err := fmt.Fprintln(j.input)
	must(j.t, err)
}

func TestOutageOf18Seconds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault func(c *testnet.Cluster, a, b *testnet.Host) error
		flags []string
	}{
		"silence":            {(*testnet.Cluster).Partition, nil},
		"silence, encrypted": {(*testnet.Cluster).Partition, []string{"--encrypt", "--lanes", "rdma"}},
		"resets":             {(*testnet.Cluster).Reset, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := testnet.Start(t, testnet.Options{Hosts: 2, SSH: true})
			j := start(t, cluster, "rounds", c.flags...)
			j.await("round 1")
			healed := time.Now().Truncate(time.Second).Add(19 * time.Second)
			time.Sleep(time.Until(healed) - 18*time.Second)
			cluster.ExpireAt(healed)
			must(t, c.fault(cluster, cluster.Hosts[0], cluster.Hosts[1]))
			j.nextRound()
			j.await("round 2")
			if time.Now().Before(healed) {
				t.Error("the round has ended during the outage")
			}
			t.Logf("the round ended %v after the outage", time.Since(healed))
			j.ends(0, "")
		})
	}
}

func TestOutageBeyondTheTimeout(t *testing.T) {
	t.Parallel()
	for name, busy := range map[string]bool{"busy": true, "idle": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testnet.Start(t, testnet.Options{Hosts: 2, SSH: true})
			j := start(t, c, "rounds", "--failure-timeout", "12")
			j.await("round 1")
			must(t, c.Partition(c.Hosts[0], c.Hosts[1]))
			began := time.Now()
			if busy {
				j.nextRound()
			}
			for j.lines.Scan() {
			}
			t.Logf("the job ended after %v", time.Since(began))
			j.ends(1, "has not answered for 12s")
		})
	}
}

// outliveRank1 has rank 1 exit with unread input, which resets its connections as a firewall might.
func outliveRank1(world *mpi.Comm) error {
	if err := world.Barrier(); err != nil && world.Rank() == 1 {
		return err
	}
	if world.Rank() == 1 {
		_, _ = mpi.Recv(world, make([]byte, 1<<10), 0, 0) // only to know that the flood has begun
		os.Exit(3)
	}
	for data := make([]byte, 1<<10); ; {
		if err := mpi.Send(world, data, 1, 0); errors.Is(err, mpi.ErrProcFailed) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func TestDeathDoesNotWaitForTheTimeout(t *testing.T) {
	t.Parallel()
	c := testnet.Start(t, testnet.Options{Hosts: 2, SSH: true})
	start(t, c, "death", "--keep-going", "--failure-timeout", "3600").ends(0, "exited with code 3")
}
