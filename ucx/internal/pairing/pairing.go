// Package pairing starts a connection between processes of different jobs. Each such pair has a secret
// of its own, so the dialler first names that, and the acceptor says whether it knows the name:
//
//	dialler:  the secret's lane.PairID
//	acceptor: 1 or 0
//
// Both then prove the secret. The package opens no connection and sets no deadline.
package pairing

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/gompi/gompi/internal/launcher/auth"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// ErrUnknown means that the acceptor has not added the dialler yet, or has removed it.
var ErrUnknown = errors.New("the peer does not know this process")

// patience is how long an acceptor waits for the dialler to be added. The two are introduced at
// about the same time, so a wait is quicker than another dial.
const patience = 250 * time.Millisecond

// Announce is the dialler's side of naming the secret.
func Announce(rw io.ReadWriter, x *lane.External) error {
	id := x.Secret.ID()
	if _, err := rw.Write(id[:]); err != nil {
		return err
	}
	if _, err := io.ReadFull(rw, id[:1]); err != nil {
		return err
	}
	if id[0] != 1 {
		return ErrUnknown
	}
	return nil
}

// Identify is the acceptor's side. It returns who the dialler claims to be, with the secret that it has named.
func Identify(ctx context.Context, rw io.ReadWriter, d lane.Directory) (*lane.External, error) {
	var id lane.PairID
	if _, err := io.ReadFull(rw, id[:]); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	x, secret := d.Await(ctx, id)
	if x == nil {
		_, err := rw.Write([]byte{0})
		return nil, errors.Join(ErrUnknown, err)
	}
	claimed := *x
	claimed.Secret = secret
	_, err := rw.Write([]byte{1})
	return &claimed, err
}

// Prove runs package auth's handshake with a peer. The two ends have different ids in it, so that a
// process cannot be made to authenticate to itself.
func Prove(rw io.ReadWriter, x *lane.External, purpose string, dialled bool) error {
	self, secret := 1, (*[32]byte)(x.Secret)
	if x.First {
		self = 0
	}
	if dialled {
		return auth.Dial(rw, secret, purpose, self, 1-self)
	}
	_, err := auth.Accept(rw, secret, purpose, self)
	return err
}
