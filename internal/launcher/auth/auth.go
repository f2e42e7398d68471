// Package auth lets two ends of a connection prove to each other that they
// hold the job's secret, without sending it.
//
// Three messages of fixed size are exchanged, and nothing is read beyond them:
//
//	acceptor: magic, nonce
//	dialer:   own id, wanted id, nonce, proof
//	acceptor: proof
//
// A proof is an HMAC-SHA256 of the side's role, both nonces, both ids and the
// purpose, so it cannot be replayed, reflected, or used for another peer or
// purpose. The dialer proves itself first, so a process without the secret
// learns nothing by connecting.
//
// That handshake encrypts nothing. NewTLS gives the configurations for a connection
// that does.
//
// The package opens no connection and sets no deadline.
package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// ErrDenied means that the other end is not the wanted member of this job.
var ErrDenied = errors.New("the peer did not prove the job's secret")

const (
	magic         = "gompi\x00a1"
	nonceSize     = 16
	challengeSize = len(magic) + nonceSize
	claimSize     = 8 + nonceSize // two ids and a nonce
)

// Dial runs the handshake as self on a connection meant to reach peer.
func Dial(rw io.ReadWriter, secret *[32]byte, purpose string, self, peer int) error {
	challenge := make([]byte, challengeSize)
	if _, err := io.ReadFull(rw, challenge); err != nil {
		return fmt.Errorf("reading the challenge: %w", err)
	}
	if string(challenge[:len(magic)]) != magic {
		return ErrDenied
	}
	claim := make([]byte, claimSize, claimSize+sha256.Size)
	binary.LittleEndian.PutUint32(claim, uint32(self))
	binary.LittleEndian.PutUint32(claim[4:], uint32(peer))
	rand.Read(claim[8:])
	if _, err := rw.Write(append(claim, proof(secret, 'd', challenge, claim, purpose)...)); err != nil {
		return fmt.Errorf("answering the challenge: %w", err)
	}
	theirs := make([]byte, sha256.Size)
	if _, err := io.ReadFull(rw, theirs); err != nil {
		return fmt.Errorf("%w, or refused ours: %w", ErrDenied, err)
	}
	if !hmac.Equal(theirs, proof(secret, 'a', challenge, claim, purpose)) {
		return ErrDenied
	}
	return nil
}

// Accept runs the handshake as self and returns the dialer's id, which the
// caller must still check for range. On an error it must close the connection.
func Accept(rw io.ReadWriter, secret *[32]byte, purpose string, self int) (peer int, err error) {
	challenge := make([]byte, challengeSize)
	rand.Read(challenge[copy(challenge, magic):])
	if _, err := rw.Write(challenge); err != nil {
		return 0, fmt.Errorf("sending the challenge: %w", err)
	}
	answer := make([]byte, claimSize+sha256.Size)
	if _, err := io.ReadFull(rw, answer); err != nil {
		return 0, fmt.Errorf("reading the answer to the challenge: %w", err)
	}
	claim := answer[:claimSize]
	if !hmac.Equal(answer[claimSize:], proof(secret, 'd', challenge, claim, purpose)) {
		return 0, ErrDenied
	}
	peer = int(int32(binary.LittleEndian.Uint32(claim)))
	if wanted := int(int32(binary.LittleEndian.Uint32(claim[4:]))); wanted != self {
		return 0, fmt.Errorf("%w: %d wanted %d but reached %d", ErrDenied, peer, wanted, self)
	}
	if _, err := rw.Write(proof(secret, 'a', challenge, claim, purpose)); err != nil {
		return 0, fmt.Errorf("sending the proof: %w", err)
	}
	return peer, nil
}

func proof(secret *[32]byte, role byte, challenge, claim []byte, purpose string) []byte {
	mac := hmac.New(sha256.New, secret[:])
	mac.Write([]byte{role})
	mac.Write(challenge)
	mac.Write(claim)
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}
