package agentport

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/netip"

	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/launcher/frame"
)

// Ticket is what the launcher tells an agent so that the two can connect. It holds
// a secret, so it never travels on a command line.
type Ticket struct {
	Secret [32]byte
	// Ports and Loopback restrict where the agent listens.
	Ports    setting.PortRange
	Loopback bool
	// Launcher is where the launcher listens, if the agent is to dial.
	Launcher []netip.AddrPort
	// Env holds NAME=value entries that replace those which the scheduler has set.
	Env []string
	// CPUs, unless empty, are the processors to which the agent is to keep.
	CPUs []int
}

// Encode returns the ticket as one word.
func (t *Ticket) Encode() string {
	data, _ := frame.Encode(t) // an environment is far below the limit on a frame
	return base64.RawURLEncoding.EncodeToString(data)
}

// ParseTicket reads what Encode wrote.
func ParseTicket(word string) (t *Ticket, err error) {
	data, err := base64.RawURLEncoding.DecodeString(word)
	if err == nil {
		t, err = frame.Read[Ticket](bytes.NewReader(data))
	}
	if err != nil {
		return nil, fmt.Errorf("the agent cannot read what gompirun sent it: %w", err)
	}
	return t, nil
}
