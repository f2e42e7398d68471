package ucx

import "errors"

// The errors of a Worker and its parts, for errors.Is. A call whose context ends returns the context's error.
var (
	// ErrSecret means that the other end of a Dial has not proved the same secret.
	ErrSecret = errors.New("ucx: the secret was refused")
	// ErrClosed means that this process has closed the worker, listener or endpoint.
	ErrClosed = errors.New("ucx: use after Close")
	// ErrPeerClosed means that the peer has closed its endpoint.
	ErrPeerClosed = errors.New("ucx: the peer has closed the connection")
	// ErrPeerLost means that the peer has ended without closing its endpoint, or can no longer be reached.
	ErrPeerLost = errors.New("ucx: the peer is lost")
	// ErrAccess means that the peer has refused a Get or a Put.
	ErrAccess = errors.New("ucx: remote access was refused")
)

var errUnmade = errors.New("ucx: the value is nil or zero, and not from NewWorker, Listen, Dial, Accept or Register")
