package face

import (
	"cmp"
	"sync"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/collectives/schedule"
	"github.com/gompi/gompi/internal/mpi/core"
)

// The _enqueue calls are ordinary calls that a stream's proxy makes in a turn, so they match any
// others on the communicator. Their errors come too late for the call to return them. Unless the
// handler is fatal, the next call that names the stream or enqueues on it does.

// deviceStream returns the stream on which c's calls are enqueued, or the failure of an earlier one.
func (c *comm) deviceStream() (*stream, error) {
	if c.stream == nil || c.stream.device == nil {
		return nil, fail(mpiErrComm, "the communicator was not made by MPIX_Stream_comm_create with a CUDA stream")
	}
	return c.stream, c.stream.takeFailure()
}

// enqueue has the proxy call f in a turn. C stays usable until then.
func (l *Library) enqueue(call string, c *comm, f func() error) error {
	handler, _ := l.handlerOf(&c.object)
	c.refs.Add(1)
	release := sync.OnceFunc(c.release)
	err := c.stream.device.Turn(func() {
		defer release()
		if err := f(); err != nil && handler.function == 0 && handler.handle != mpiErrorsReturn {
			l.invoke(handler, c.handle, codeOf(err), &failure{function: call, err: err})
		} else if err != nil {
			c.stream.failure.CompareAndSwap(nil, &err)
		}
	})
	if err != nil {
		release()
	}
	return err
}

// checkEnqueued checks a message's arguments, and gives its buffer to the stream.
func (c *comm) checkEnqueued(t *core.Transfer, receive bool) error {
	s, err := c.deviceStream()
	if err != nil {
		return err
	}
	return cmp.Or(c.core.Check(t, receive), s.device.Tag(&t.Buffer))
}

//mpi:bind Send_enqueue
func (l *Library) sendEnqueue(b datatype.Buffer, peer, tag int, c *comm, f form) error {
	t := &core.Transfer{Call: f.call, Buffer: b, Peer: peer, Tag: tag}
	if err := c.checkEnqueued(t, false); err != nil {
		return err
	}
	return l.enqueue(f.call, c, func() error { return c.core.Send(t) })
}

//mpi:bind Recv_enqueue
func (l *Library) recvEnqueue(b datatype.Buffer, peer, tag int, c *comm, f form) error {
	t := &core.Transfer{Call: f.call, Buffer: b, Peer: peer, Tag: tag}
	if err := c.checkEnqueued(t, true); err != nil {
		return err
	}
	return l.enqueue(f.call, c, func() error {
		outcome, err := c.core.Recv(t)
		f.status.setFrom(outcome)
		return err
	})
}

//mpi:bind Allreduce_enqueue
func (l *Library) allreduceEnqueue(send address, recv data, o *op, c *comm, f form) error {
	s, err := c.deviceStream()
	if err != nil {
		return err
	}
	view := c.core.Intercepted(func(name string, given *schedule.Call) error {
		call, err := s.device.Retain(c.core, given)
		if err != nil {
			return err
		}
		release := l.retain(l.dtypes.get(recv.dtype)) // which a user's function is given
		return l.enqueue(name, c, func() error {
			_, err := c.core.StartCollective(name, call, nil).Wait()
			if release != nil {
				release()
			}
			return err
		})
	})
	return l.reduceRootless(allreduce, send, recv, o, &comm{core: view}, f)
}

// enqueuedRequest is the request of an MPIX_Isend_enqueue or MPIX_Irecv_enqueue. Its message travels
// between two turns, when the library may not use the device, so it is staged in host memory.
type enqueuedRequest struct {
	comm *comm
	// onDevice is where a receive's staged data goes in the end.
	onDevice datatype.Buffer
	staged   []byte
	started  *core.Request // nil if the turn that starts it has failed
}

//mpi:bind Isend_enqueue(false) Irecv_enqueue(true)
func (l *Library) startEnqueue(receive bool, b datatype.Buffer, peer, tag int, c *comm, f form) error {
	t := &core.Transfer{Call: f.call, Buffer: b, Peer: peer, Tag: tag}
	if err := c.checkEnqueued(t, receive); err != nil {
		return err
	}
	r := &enqueuedRequest{comm: c}
	c.refs.Add(1)
	*f.request = l.enqueued.add(r)
	return l.enqueue(f.call, c, func() error {
		if t.Buffer.Memory != datatype.Host {
			onDevice := t.Buffer
			r.staged = make([]byte, onDevice.Size())
			t.Buffer = datatype.Of(r.staged)
			if receive {
				r.onDevice = onDevice
			} else if err := c.core.ReadDevice(r.staged, onDevice, 0); err != nil {
				return err
			}
		}
		if receive {
			r.started = c.core.Irecv(t, nil)
		} else {
			r.started = c.core.Isend(t, nil)
		}
		return nil
	})
}

// finish waits for the message, in a turn.
func (r *enqueuedRequest) finish(s *status) (err error) {
	defer r.comm.release()
	if r.started == nil {
		return nil
	}
	outcome, err := r.started.Wait()
	s.setFrom(outcome)
	if w := r.comm.core.Job.Worker; err == nil && r.onDevice.Size() > 0 {
		w.Do(func() { err = w.WriteDevice(r.onDevice, 0, r.staged[:outcome.Bytes]) })
	}
	return err
}

//mpi:bind Wait_enqueue
func (l *Library) waitEnqueue(h *handle, s *status) error {
	if *h == mpiRequestNull {
		s.setEmpty()
		return nil
	}
	r := l.enqueued.get(*h)
	if r == nil {
		return fail(mpiErrRequest, "the request is not one of MPIX_Isend_enqueue or MPIX_Irecv_enqueue that has yet to be waited for")
	}
	l.enqueued.remove(*h)
	*h = mpiRequestNull
	return l.enqueue("MPIX_Wait_enqueue", r.comm, func() error { return r.finish(s) })
}

//mpi:bind Waitall_enqueue
func (l *Library) waitallEnqueue(count int, array handles, all statuses) error {
	list, err := array.slice(count)
	for i := 0; err == nil && i < len(list); i++ {
		err = l.waitEnqueue(&list[i], all.index(i))
	}
	return err
}
