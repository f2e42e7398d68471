package auth

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/big"
)

// TLS holds the two ends' configurations of a TLS 1.3 connection within a job.
type TLS struct{ Client, Server *tls.Config }

// NewTLS returns configurations whose handshake succeeds only between holders of the
// same secret, for the same purpose. They may serve any number of connections at once.
//
// Every holder derives the same two Ed25519 keys from the secret by HKDF, one for
// clients and one for servers. Each end shows its key in a self-signed certificate,
// and accepts only the other role's key. The session's keys come from TLS's own key
// exchange, so a secret that leaks later opens no recorded traffic.
//
// The handshake does not say which member of the job is at the other end. Run Dial
// and Accept within the connection for that. A client's handshake ends before the
// server has checked it, so it learns of a refusal from its first Read.
func NewTLS(secret *[32]byte, purpose string) (*TLS, error) {
	client, err := deriveCertificate(secret, "client", purpose)
	if err != nil {
		return nil, err
	}
	server, err := deriveCertificate(secret, "server", purpose)
	if err != nil {
		return nil, err
	}
	return &TLS{Client: pinnedConfig(client, server), Server: pinnedConfig(server, client)}, nil
}

// deriveCertificate returns the certificate of one role.
func deriveCertificate(secret *[32]byte, role, purpose string) (tls.Certificate, error) {
	seed, err := hkdf.Key(sha256.New, secret[:], nil, "gompi TLS "+role+" key for "+purpose, ed25519.SeedSize)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("deriving a TLS key: %w", err)
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("making a TLS certificate: %w", err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, nil
}

// pinnedConfig returns a configuration that shows own, and accepts only the key of peer.
func pinnedConfig(own, peer tls.Certificate) *tls.Config {
	wanted := peer.PrivateKey.(ed25519.PrivateKey).Public().(ed25519.PublicKey)
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{own},
		ClientAuth:   tls.RequireAnyClientCert,
		// There is no authority, name or date to check. TLS itself still checks that the
		// peer holds the private key of the certificate that VerifyConnection sees.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !wanted.Equal(state.PeerCertificates[0].PublicKey) {
				return ErrDenied
			}
			return nil
		},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true, // short first records only help a browser
	}
}
