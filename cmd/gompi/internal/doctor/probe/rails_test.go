package probe

import (
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/base/setting"
)

var loopback = netip.MustParseAddr("127.0.0.1")

func newRails(t *testing.T, rank int, secret byte, settings setting.Settings) *Rails {
	t.Helper()
	r, err := NewRails(rank, &[32]byte{secret}, &settings)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func TestRails(t *testing.T) {
	for _, encrypt := range []bool{false, true} {
		settings := setting.Settings{Encrypt: encrypt}
		server, client := newRails(t, 1, 7, settings), newRails(t, 0, 7, settings)
		port, err := server.Listen(loopback)
		if err != nil {
			t.Fatal(err)
		}
		path := Path{Local: loopback, Remote: netip.AddrPortFrom(loopback, port), Rank: 1}
		if trial := client.Measure(path, time.Millisecond); trial.Error != "" || trial.Bandwidth <= 0 || trial.Latency <= 0 || CountsLosses != (trial.Packets > 0) {
			t.Errorf("encrypt %v: %+v", encrypt, trial)
		}
		if newRails(t, 0, 8, settings).Connect(path).Error == "" {
			t.Errorf("encrypt %v: a rank of another job connected", encrypt)
		}
		_, err = newRails(t, 2, 7, setting.Settings{PortRange: strconv.Itoa(int(port))}).Listen(loopback)
		if err == nil || !strings.Contains(err.Error(), "is in use") {
			t.Errorf("listening on a full range: %v", err)
		}
		server.Close()
		if trial := client.Measure(path, time.Millisecond); trial.Error == "" {
			t.Errorf("encrypt %v: measured a peer that has gone: %+v", encrypt, trial)
		}
	}
}
