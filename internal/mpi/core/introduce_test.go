package core

import (
	"context"
	"errors"
	"testing"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap/inprocess"
	"github.com/gompi/gompi/internal/ucx/worker"
)

// The other side gets the inter-communicator, and must not wait there for a rank that has none.
func TestACancelledIntroductionRevokesItsResult(t *testing.T) {
	settings, err := setting.Read(func(name string) string { return map[string]string{"GOMPI_IFACE": "lo"}[name] })
	if err != nil {
		t.Fatal(err)
	}
	var jobs []*Job
	var addresses []worker.Address
	for range 2 {
		j, err := Open(inprocess.Clients(1, 1)[0], settings)
		if err != nil {
			t.Fatal(err)
		}
		defer j.Worker.Close()
		a, err := j.address()
		if err != nil {
			t.Fatal(err)
		}
		jobs, addresses = append(jobs, j), append(addresses, *a)
	}
	shared := jobs[0].NewContext()
	meet := func(c *Comm, other int) (*Comm, error) {
		return c.withPeers(addresses[other:][:1], new([32]byte), func(peers []int) (*Comm, error) {
			return c.Job.NewComm(shared, c.Group, NewGroup(peers)), nil
		})
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := meet(jobs[0].Self.WithContext(ctx), 1); !errors.Is(err, context.Canceled) {
		t.Fatalf("the cancelled call gives %v", err)
	}
	inter, err := meet(jobs[1].Self, 0)
	if err == nil {
		_, err = inter.Recv(&Transfer{Call: "Recv"})
	}
	if !errors.Is(err, errs.Revoked) {
		t.Errorf("the other side gets %v", err)
	}
}
