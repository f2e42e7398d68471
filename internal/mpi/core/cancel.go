package core

import (
	"context"
	"fmt"

	"github.com/gompi/gompi/internal/base/errs"
)

// This file has what the end of a Go context does to a call that other ranks wait for.

// GoContext returns the context that ends c's calls, or nil.
func (c *Comm) GoContext() context.Context { return c.ctx }

// RevokeForContext revokes the communicator because c's context has ended. The messages of its
// collectives and windows are abandoned if their peers do not answer soon. It needs the
// worker's lock.
func (c *Comm) RevokeForContext() {
	c.RevokeLocked(errs.New(errs.Other, "a call was cancelled: %v", c.ctx.Err()))
	if w, f := c.w, &c.faults; !f.abandoning {
		f.abandoning = true
		w.AfterGrace(func() {
			f.abandoning = false
			w.AbandonRevoked(c.Context)
		})
	}
}

// collectiveCancelled returns the error of a collective that c's context has ended midway.
func (c *Comm) collectiveCancelled() error {
	return fmt.Errorf("%w; the communicator is revoked, and whether the call completed on other ranks is unknown", c.ctx.Err())
}

// untilCancelled runs build on c without its Go context. If that ends first, build goes on without the
// caller, and its result is revoked, since the other ranks have it too.
func (c *Comm) untilCancelled(build func(*Comm) (*Comm, error)) (*Comm, error) {
	if c.stop == nil {
		return build(c)
	}
	type result struct {
		made *Comm
		err  error
	}
	done := make(chan result)
	go func() {
		made, err := build(c.WithContext(nil)) //nolint:staticcheck // nil removes the context
		select {
		case done <- result{made, err}:
		case <-c.stop:
			if made != nil {
				_ = made.RevokeFor(errs.New(errs.Other, "the call that has made it was cancelled: %v", c.ctx.Err()))
				_ = made.Free() // nothing else frees it
			}
		}
	}()
	select {
	case r := <-done:
		return r.made, r.err
	case <-c.stop:
		return nil, c.ctx.Err()
	}
}
