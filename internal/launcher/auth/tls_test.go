package auth

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"testing"
)

func newTLS(t *testing.T, secret byte, purpose string) *TLS {
	t.Helper()
	configs, err := NewTLS(&[32]byte{secret}, purpose)
	if err != nil {
		t.Fatal(err)
	}
	return configs
}

// handshake returns the outcome at each end. The pipe has no buffer, so an end that has
// finished goes on reading, lest the other block on its alert.
func handshake(client, server *tls.Config) (state tls.ConnectionState, clientErr, serverErr error) {
	a, b := net.Pipe()
	toClient, fromServer := io.Pipe()
	go func() {
		data := make([]byte, 64<<10)
		for {
			n, err := a.Read(data)
			if err != nil {
				fromServer.Close()
				return
			}
			_, _ = fromServer.Write(data[:n]) // fails once the client is done
		}
	}()
	served := make(chan error, 1)
	go func() {
		defer b.Close()
		served <- tls.Server(b, server).Handshake()
	}()
	conn := tls.Client(readingFrom{a, toClient}, client)
	clientErr = conn.Handshake()
	toClient.Close()
	serverErr = <-served
	return conn.ConnectionState(), clientErr, serverErr
}

type readingFrom struct {
	net.Conn
	source io.Reader
}

func (r readingFrom) Read(b []byte) (int, error) { return r.source.Read(b) }

func TestTLSJoinsHoldersOfTheSecret(t *testing.T) {
	state, clientErr, serverErr := handshake(newTLS(t, 1, "tcp").Client, newTLS(t, 1, "tcp").Server)
	if clientErr != nil || serverErr != nil || state.Version != tls.VersionTLS13 {
		t.Fatalf("client: %v; server: %v; version %x", clientErr, serverErr, state.Version)
	}
}

func TestTLSRefusesOthers(t *testing.T) {
	member := newTLS(t, 1, "tcp")
	for name, other := range map[string]*TLS{
		"other job":     newTLS(t, 2, "tcp"),
		"other purpose": newTLS(t, 1, "rdma"),
		"other role":    {Client: member.Server.Clone(), Server: member.Client.Clone()},
	} {
		other.Client.VerifyConnection, other.Server.VerifyConnection = nil, nil // the member alone must notice
		if _, err, _ := handshake(member.Client, other.Server); !errors.Is(err, ErrDenied) {
			t.Errorf("%s as the server: %v", name, err)
		}
		if _, _, err := handshake(other.Client, member.Server); !errors.Is(err, ErrDenied) {
			t.Errorf("%s as the client: %v", name, err)
		}
	}
}
