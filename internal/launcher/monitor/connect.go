package monitor

import (
	"context"
	"io"
	"net"
	"strings"
	"time"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/jobport"
	"github.com/gompi/gompi/internal/launcher/resume"
)

// This file makes the connections of a Tree: Unix sockets if the job is on one machine, and
// otherwise TCP. Both ends prove the job's secret.

const (
	// addressKey is what a rank with children publishes its addresses under, one a line.
	addressKey = "monitor"
	// authPurpose goes into the handshake.
	authPurpose = "monitor"
)

func (t *Tree) closeAtEnd(c io.Closer) { context.AfterFunc(t.ctx, func() { c.Close() }) }

// connect exchanges addresses in a fence, and then connects in the background.
func (t *Tree) connect(boot bootstrap.Client, settings *setting.Settings) error {
	rank := t.job.Rank
	party := &resume.Party{Secret: &t.job.Secret, Purpose: authPurpose, Self: rank, Encrypt: settings.Encrypt && !t.job.OneMachine, Timeout: settings.FailureTimeout}
	if rank*fanOut+1 < t.job.Size {
		if err := boot.Put(addressKey, []byte(strings.Join(t.listen(party, settings), "\n"))); err != nil {
			return err
		}
	}
	if err := boot.Fence(); err != nil || rank == 0 {
		return err
	}
	published, err := boot.Get(parentOf(rank), addressKey)
	if len(published) > 0 { // otherwise the parent has warned
		go t.joinParent(party, strings.Split(string(published), "\n"))
	}
	return err
}

// listen serves the children from now on, and returns where.
func (t *Tree) listen(party *resume.Party, settings *setting.Settings) (addresses []string) {
	sockets, err := t.openSockets(settings)
	if err != nil {
		logf("warning: rank %d cannot listen, so reports on the job will lack some ranks: %v", t.job.Rank, limits.Explain(err))
		return nil
	}
	l := party.Listen(sockets, fanOut, func(err error) {
		logf("warning: rank %d cannot accept a connection for reports on the job: %v", t.job.Rank, err)
	})
	t.listeners = append(t.listeners, l)
	go func() {
		for {
			select {
			case child := <-l.Arrivals:
				t.closeAtEnd(child)
				go t.serveChild(child.Conn)
			case <-t.ctx.Done():
				return
			}
		}
	}()
	return l.Addresses()
}

func (t *Tree) openSockets(settings *setting.Settings) ([]net.Listener, error) {
	if !t.job.OneMachine {
		return resume.OpenPorts(settings)
	}
	l, err := net.Listen("unix", jobport.RankAddress(t.job.ID, t.job.Rank))
	return []net.Listener{l}, err
}

func (t *Tree) joinParent(party *resume.Party, addresses []string) {
	parent := parentOf(t.job.Rank)
	conn, err := party.Connect(t.ctx, addresses, parent)
	if err == nil {
		t.closeAtEnd(conn)
		t.serveParent(conn)
		return
	}
	// The parent also goes when a short job ends, and this rank then follows within moments.
	select {
	case <-t.ctx.Done():
	case <-time.After(AnswerLimit):
		logf("warning: rank %d cannot reach rank %d, so reports on the job will lack it: %v", t.job.Rank, parent, err)
	}
}
