//go:build system

package verbs

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/test/guest"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/internal/ucx/lane/lanetest"
	"github.com/gompi/gompi/ucx/verbs/internal/card"
)

// acrossTheWire puts rank 0 on one of the guest's two devices, and the rest on the other.
func acrossTheWire(t *testing.T, ranks int, failureTimeout string) *lanetest.Job {
	if !guest.Inside() {
		t.Skip("internal/test/system/verbs runs this in its guest")
	}
	return lanetest.Start(t, lanetest.Config{Apart: true, New: func(job *bootstrap.Job) (lane.Lane, error) {
		return open(job, settings("GOMPI_VERBS_PORTS", fmt.Sprint("rxe", min(job.Rank, 1)), "GOMPI_FAILURE_TIMEOUT", failureTimeout))
	}}, ranks)
}

// cut loses all that reaches rank 0, until the result is called.
func cut() (heal func()) {
	check(exec.Command("tc", "qdisc", "add", "dev", "v1", "root", "netem", "loss", "100%").Run())
	return func() { check(exec.Command("tc", "qdisc", "del", "dev", "v1", "root").Run()) }
}

func TestAShortOutageIsSurvivedOnSoftRoCE(t *testing.T) {
	j := acrossTheWire(t, 3, "20")
	readAll(t, j, 1<<20)
	word, old := make([]byte, 8), uint64(1)
	key := j.Ranks[1].Register(word, lane.RemoteAtomic|lane.Lasting)
	check(j.Await(j.Ranks[0].Remote(1).Atomic(key, 0, lane.FetchAdd, 0, 0, &old)))
	heal, start := cut(), time.Now()
	added := j.Ranks[0].Remote(1).Atomic(key, 0, lane.FetchAdd, 1, 0, &old)
	j.Send(0, 1, lane.Header{}, nil)
	j.Send(2, 0, lane.Header{}, nil) // which has yet to connect
	j.Until("the end of the outage", func() bool { return time.Since(start) > 2*time.Second })
	early := added.Done || len(j.Ranks[0].Messages) > 0
	heal()
	err := j.Await(added)
	j.Until("the messages", func() bool { return len(j.Ranks[0].Messages) > 0 && len(j.Ranks[1].Messages) > 0 })
	readAll(t, j, 1000)
	if early || err != nil || old != 0 || !bytes.Equal(word, le.AppendUint64(nil, 1)) || len(j.Ranks[1].Messages) != 1 {
		t.Errorf("early: %v; the addition gave %v, fetched %d and left %x; %d messages", early, err, old, word, len(j.Ranks[1].Messages))
	}
}

func TestALongOutageIsReportedOnSoftRoCE(t *testing.T) {
	const timeout = 2 * time.Second
	j := acrossTheWire(t, 2, fmt.Sprint(timeout.Seconds()))
	j.Connect(0, 1)
	defer cut()()
	r, start := j.Ranks[0], time.Now()
	j.Send(0, 1, lane.Header{}, nil)
	r.Wait("the report", func() bool { return r.Broken[1] != nil })
	t.Logf("after %v: %v", time.Since(start), r.Broken[1])
	if !errors.Is(r.Broken[1], card.RetriesExceeded) || time.Since(start) < timeout {
		t.Error("that is the wrong error, or too soon")
	}
	j.Ranks[1].Lane.Drop(0, r.Broken[1])
}

// secondWire is like the guest's own pair of devices, in another subnet.
const secondWire = `
ip link add v2 type veth peer name v3
for i in 2 3; do
	echo 1 >/proc/sys/net/ipv4/conf/v$i/accept_local
	ip address add 10.2.0.$i/24 dev v$i
	ip link set v$i up mtu 9000
	ip route add 10.2.0.$((5 - i)) dev v$i table 1$i
	ip rule add pref 10 iif lo from 10.2.0.$i lookup 1$i
	rdma link add rxe$i type rxe netdev v$i
done`

func TestAFurtherRailDiesAndComesBackOnSoftRoCE(t *testing.T) {
	if !guest.Inside() {
		t.Skip("internal/test/system/verbs runs this in its guest")
	}
	shell := func(script string) { check(exec.Command("sh", "-ec", script).Run()) }
	shell(secondWire)
	t.Cleanup(func() { shell("rdma link del rxe2; rdma link del rxe3; ip link del v2") })
	j := lanetest.Start(t, lanetest.Config{Apart: true, New: func(job *bootstrap.Job) (lane.Lane, error) {
		return open(job, settings("GOMPI_VERBS_PORTS", fmt.Sprintf("rxe%d,rxe%d", job.Rank, job.Rank+2), "GOMPI_FAILURE_TIMEOUT", "2"))
	}}, 2)
	outliveARail(t, j, 256<<10, func() func() {
		shell("tc qdisc add dev v2 root netem loss 100%")
		return func() { shell("tc qdisc del dev v2 root") }
	})
}
