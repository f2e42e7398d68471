package core

import (
	"context"
	"errors"
	"io"

	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/frame"
	"github.com/gompi/gompi/internal/launcher/port"
)

// OpenPort opens a port for Accept, and returns its name. Whoever has that can connect.
func (j *Job) OpenPort() (name string, err error) {
	p, err := port.Open(&j.Settings, false)
	if err != nil {
		return "", err
	}
	d := &j.dynamic
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ports == nil {
		d.ports = map[string]*port.Port{}
	}
	d.ports[p.Name()] = p
	return p.Name(), nil
}

func (j *Job) ownPort(name string, remove bool) (*port.Port, error) {
	d := &j.dynamic
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.ports[name]
	if p == nil {
		return nil, errors.New("this process has no open port of that name")
	}
	if remove {
		delete(d.ports, name)
	}
	return p, nil
}

// ClosePort closes a port that this rank has opened.
func (j *Job) ClosePort(name string) error {
	p, err := j.ownPort(name, true)
	if err == nil {
		p.Close()
	}
	return err
}

// closePorts closes the ports and takes back the names that the program has left.
func (j *Job) closePorts() {
	d := &j.dynamic
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.ports {
		p.Close()
	}
	d.ports = nil
	d.names.Close()
}

// A PortUse is what the root gives to Accept or Connect. Only the root calls it. The context, which derives from
// the argument, bounds the wait for the other group.
type PortUse func(context.Context) (name string, _ context.Context, err error)

// Accept returns the inter-communicator to the next group that connects to a port of the root's.
func (c *Comm) Accept(root int, use PortUse) (*Comm, error) {
	return c.atPort("Accept", root, use, func(ctx context.Context, name string, ours []byte) ([]byte, error) {
		p, err := c.Job.ownPort(name, false)
		if err != nil {
			return nil, err
		}
		return p.Accept(ctx, ours)
	})
}

// Connect is the other side of Accept, and waits for it.
func (c *Comm) Connect(root int, use PortUse) (*Comm, error) {
	return c.atPort("Connect", root, use, port.Connect)
}

func (c *Comm) atPort(call string, root int, use PortUse, trade func(context.Context, string, []byte) ([]byte, error)) (*Comm, error) {
	return c.introduce(call, root, func(ctx context.Context, ours []byte) ([]byte, error) {
		name, ctx, err := use(ctx)
		if err != nil {
			return nil, err
		}
		return trade(ctx, name, ours)
	})
}

// Join returns the inter-communicator to the one process at the other end of a stream, which calls Join too. It
// reads nothing that the other writes afterwards.
func (j *Job) Join(stream io.ReadWriter) (*Comm, error) {
	return j.Self.introduce("Join", 0, func(_ context.Context, ours []byte) ([]byte, error) {
		written := make(chan error, 1)
		go func() { written <- frame.Write(stream, &ours) }()
		theirs, err := frame.Read[[]byte](stream)
		if err = errors.Join(err, <-written); err != nil {
			return nil, errs.New(errs.Other, "the socket does not lead to another call of Join: %w", err)
		}
		return *theirs, nil
	})
}

// Publish gives a port a service's name, until Unpublish or the end of the job.
func (j *Job) Publish(service, portName string) error {
	_, err := j.askNames(&bootstrap.Request{Op: bootstrap.Publish, Key: service, Body: []byte(portName)})
	return err
}

// Unpublish undoes Publish.
func (j *Job) Unpublish(service string) error {
	_, err := j.askNames(&bootstrap.Request{Op: bootstrap.Unpublish, Key: service})
	return err
}

// Lookup returns the name of a service's port.
func (j *Job) Lookup(service string) (portName string, err error) {
	return j.askNames(&bootstrap.Request{Op: bootstrap.Lookup, Key: service})
}

// askNames goes through the launcher if it can, so that all hosts of a job see the same names.
func (j *Job) askNames(r *bootstrap.Request) (string, error) {
	m := j.manager()
	if m == nil {
		return j.dynamic.names.Serve(r)
	}
	found, err := firstOf(m.Request(context.Background(), r))
	return string(found), err
}
