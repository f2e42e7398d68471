package agentport

import (
	"encoding/base64"
	"fmt"
	"net/netip"
	"testing"

	"github.com/gompi/gompi/internal/launcher/frame"
)

func FuzzTicket(f *testing.F) {
	seed, _ := frame.Encode(&Ticket{Loopback: true, Launcher: []netip.AddrPort{netip.MustParseAddrPort("[::1]:5")}, Env: []string{"A=b"}, CPUs: []int{3}})
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		ticket, err := ParseTicket(base64.RawURLEncoding.EncodeToString(data))
		if err != nil {
			return
		}
		if again, err := ParseTicket(ticket.Encode()); err != nil || fmt.Sprint(again) != fmt.Sprint(ticket) {
			t.Errorf("%+v came back as %+v, %v", ticket, again, err)
		}
	})
}
