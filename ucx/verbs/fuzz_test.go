package verbs

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/ucx/lane/lanetest"
	"github.com/gompi/gompi/ucx/verbs/internal/simulated"
)

func FuzzPortsSetting(f *testing.F) {
	for _, seed := range []string{"sim0", "sim*:2, sim0:1:0", "sim0:0", "[", "sim0:1:256"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		const name = "GOMPI_VERBS_PORTS"
		s, err := setting.Read(func(wanted string) string { return map[string]string{name: list}[wanted] })
		if err != nil {
			if !strings.Contains(err.Error(), name) {
				t.Errorf("the error does not name the setting: %v", err)
			}
			return
		}
		if ports, err := choosePorts(&simulated.Fabric{Rails: 6}, &s); (err == nil) == (len(ports) == 0) || len(ports) > maxPorts {
			t.Errorf("%d ports, and the error %v", len(ports), err)
		}
	})
}

// Anybody on the network can send a datagram, and only one of the job's may have an effect.
func FuzzDatagram(f *testing.F) {
	f.Add([]byte{byte(request)})
	f.Add(append([]byte{byte(request), 1}, make([]byte, 200)...))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		a := lanetest.Start(t, on(new(simulated.Fabric)), 1).Ranks[0].Lane.(*adapter)
		a.receiveDatagram(a.ports[0], encoded)
		if len(a.links) > 0 || a.ponged || a.ports[0].idleDatagrams.Len() < datagramBuffers {
			t.Error("a datagram without the job's signature was acted on")
		}
	})
}

func FuzzAddress(f *testing.F) {
	f.Add(make([]byte, 2*binary.Size(portAddress{})))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		ports, err := decodeAddress(encoded)
		if err == nil && (len(ports) == 0 || len(ports) > maxPorts || binary.Size(ports) != len(encoded) || ports[0].String() == "") {
			t.Errorf("%d bytes give %v", len(encoded), ports)
		}
	})
}
