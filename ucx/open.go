package ucx

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
	"github.com/gompi/gompi/internal/ucx/worker"
	"github.com/gompi/gompi/ucx/internal/selection"
)

// addressesKey is the bootstrap key under which a rank publishes its lanes'
// addresses: one for each of kinds, after its length as a uvarint.
const addressesKey = "lanes"

func init() { worker.Open = open }

// Open makes a rank's lanes and starts the message engine on them.
//
// Deprecated: Its types are internal, so no other module can call it. Use [NewWorker], or join a job through package mpi.
func Open(boot bootstrap.Client, settings *setting.Settings) (*worker.Worker, error) {
	return open(boot, settings)
}

func open(boot bootstrap.Client, settings *setting.Settings) (*worker.Worker, error) {
	w, _, err := start(boot, settings)
	return w, err
}

// start opens every usable lane, exchanges addresses with the other ranks, and starts the worker. It also
// returns why each other lane is missing. In a job of one process the lanes over sockets open nothing yet.
func start(boot bootstrap.Client, settings *setting.Settings) (w *worker.Worker, reasons []string, err error) {
	job := boot.Job()
	var lanes []lane.Lane
	defer func() {
		err = limits.Explain(err)
		for i := 0; err != nil && i < len(lanes); i++ {
			err = errors.Join(err, lanes[i].Close())
		}
	}()
	book := addressBook{boot}
	var kindOf []int
	var packed []byte
	var lost string // a line for each fallback
	reaches := false
	for i, k := range kinds() {
		var encoded []byte
		if k.name != "verbs" || job.Peers() > 1 {
			l, err := k.open(job, settings)
			if err != nil {
				reasons = append(reasons, fmt.Sprintf("%s: %v", k.name, err))
				if line := fallback(job, k.name, err); line != "" {
					lost += strings.ReplaceAll(line, "\n", "; ") + "\n"
				}
			} else {
				lanes, kindOf, encoded = append(lanes, l), append(kindOf, i), l.Address()
				reaches = reaches || job.Peers() == 1 || k.name != "self" && (k.name != "shm" || slices.Max(job.Node) == 0)
			}
		}
		packed = append(binary.AppendUvarint(packed, uint64(len(encoded))), encoded...)
	}
	if !reaches {
		return nil, nil, fmt.Errorf("no lane can reach all %d ranks on %d nodes (%s)", job.Size, len(job.Hosts), strings.Join(reasons, "; "))
	}
	if err := boot.Put(addressesKey, packed); err != nil {
		return nil, nil, err
	}
	if lost != "" {
		if err := boot.Put(lostLanesKey, []byte(lost)); err != nil {
			return nil, nil, err
		}
	}
	if err := boot.Fence(); err != nil {
		return nil, nil, err
	}
	if lost != "" {
		announceFallbacks(boot, lost)
	}
	for i, l := range lanes {
		if l.Name() == "shm" {
			announceSplitNode(job, book, kindOf[i], l.Address())
		}
	}
	fails, err := verbsFails(book, lanes)
	if last := len(lanes) - 1; fails && lanes[last].Name() == "verbs" {
		err, lanes = lanes[last].Close(), lanes[:last]
	}
	if err != nil {
		return nil, nil, err
	}
	w, err = worker.New(worker.Config{
		Job: job, Lanes: lanes, Selector: &selection.Selector{Job: job, Lanes: lanes},
		Address:         func(l, peer int) []byte { return book.address(peer, kindOf[l]) },
		UnexpectedLimit: settings.UnexpectedLimit, Wait: settings.Wait,
	})
	return w, reasons, err
}

// addressBook looks a peer's addresses up when a lane needs them. It keeps none, since the
// bootstrap client reads them from the node's table in place.
type addressBook struct{ boot bootstrap.Client }

// address returns nil if the peer lacks that kind of lane, or has published nothing.
func (b addressBook) address(peer, kind int) []byte {
	packed, _ := b.boot.Get(peer, addressesKey) // a peer that died before the fence has none
	for ; ; kind-- {
		size, n := binary.Uvarint(packed)
		if n <= 0 || size > uint64(len(packed)-n) || kind == 0 && size == 0 {
			return nil
		}
		if kind == 0 {
			return packed[n:][:size:size]
		}
		packed = packed[n+int(size):]
	}
}
