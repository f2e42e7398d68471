package agentport

import (
	"context"
	"io"
	"net"
	"net/netip"
	"reflect"
	"testing"

	"github.com/gompi/gompi/internal/base/setting"
)

func listen(t *testing.T) *Listener {
	l, err := Listen(setting.PortRange{}, true, netip.Addr{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

func TestDialFindsItsPeerOnce(t *testing.T) {
	secret := &[32]byte{1}
	silent, otherJob, otherAgent, wanted := listen(t), listen(t), listen(t), listen(t)
	unwanted := func(net.Conn, int) { t.Error("a listener that is not the peer has taken the connection") }
	go otherJob.Serve(&[32]byte{2}, 3, unwanted)
	go otherAgent.Serve(secret, 4, unwanted)
	accepted := make(chan net.Conn, 2)
	go wanted.Serve(secret, 3, func(conn net.Conn, _ int) { accepted <- conn })

	wrong := []netip.AddrPort{otherJob.Addresses[0], otherAgent.Addresses[0]}
	if _, err := Dial(t.Context(), wrong, secret, Launcher, 3); err == nil {
		t.Error("Dial has succeeded without its peer")
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Dial(cancelled, silent.Addresses, secret, Launcher, 3); err == nil {
		t.Error("Dial has succeeded after its context ended")
	}

	conn, err := Dial(t.Context(), append(wrong, silent.Addresses[0], wanted.Addresses[0], wanted.Addresses[0]), secret, Launcher, 3)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(conn, "hello") // the other end checks
	conn.Close()
	theirs := <-accepted
	defer theirs.Close()
	if got, err := io.ReadAll(theirs); string(got) != "hello" || len(accepted) > 0 {
		t.Errorf("read %q, %v, with %d further connections", got, err, len(accepted))
	}
}

func TestTicketKeepsAnyBytes(t *testing.T) {
	want := &Ticket{Secret: [32]byte{31: 7}, Ports: setting.PortRange{Low: 1, High: 2}, Loopback: true, CPUs: []int{0, 300},
		Launcher: []netip.AddrPort{netip.MustParseAddrPort("[fd00::1]:5")}, Env: []string{"A=\xff\n $b"}}
	if got, err := ParseTicket(want.Encode()); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := ParseTicket("not one"); err == nil {
		t.Error("garbage is a ticket")
	}
}
