package core

import (
	"fmt"

	"github.com/gompi/gompi/internal/errs"
)

// listener is a job as its launcher sees it.
type listener Job

func (l *listener) PeerFailed(rank int, cause string) {
	w := l.Worker
	w.Lock()
	defer w.Unlock()
	w.Progress() // what the peer sent before it died still counts
	w.FailPeer(rank, errs.New(errs.ProcFailed, "rank %d on %s: %s", rank, l.Info.Hosts[l.Info.Node[rank]], cause))
}

func (l *listener) Answer(topic string, _ []byte) ([]byte, error) {
	return nil, fmt.Errorf("no answer on the topic %q", topic)
}
