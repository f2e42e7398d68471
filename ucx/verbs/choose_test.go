package verbs

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/ucx/verbs/internal/card"
	"github.com/gompi/gompi/ucx/verbs/internal/simulated"
)

func gid(index uint8, protocol card.Protocol, prefix, iface string) card.GID {
	p := netip.MustParsePrefix(prefix)
	return card.GID{Index: index, Protocol: protocol, Value: p.Addr().As16(), Subnet: p.Masked(), Interface: iface}
}

func TestChoiceOfPortsAndGIDs(t *testing.T) {
	roce := []card.GID{
		gid(0, card.RoCEv1, "fe80::1/64", "eth0"), gid(1, card.RoCEv2, "fe80::1/64", "eth0"),
		gid(2, card.RoCEv1, "10.0.0.1/24", "eth0"), gid(3, card.RoCEv2, "fd00::1/64", "eth0"),
		gid(4, card.RoCEv2, "10.0.0.1/24", "eth0"), gid(5, card.RoCEv2, "10.7.0.1/24", "eth0.7"),
	}
	ib := []card.GID{gid(0, card.InfiniBand, "fe80::2/64", "")}
	host := &simulated.Fabric{Infos: []card.PortInfo{
		{Device: "mlx5_0", Number: 1, Gbits: 25, GIDs: roce},
		{Device: "mlx5_1", Number: 1, Gbits: 200, GIDs: ib},
		{Device: "mlx5_1", Number: 2, Gbits: 200, GIDs: ib, Unusable: "it is not active"},
		{Device: "mlx5_2", Number: 1, Gbits: 400, GIDs: ib, Distance: 11},
	}}
	for _, c := range []struct{ iface, ports, want string }{
		{"", "", "mlx5_1:1:0 mlx5_0:1:4 "},
		{"eth0.7", "", "mlx5_1:1:0 mlx5_0:1:5 "},
		{"fd00::/8", "mlx5_0", "mlx5_0:1:3 "},
		{"^eth*", "", "mlx5_1:1:0 "},
		{"", "mlx5_2, mlx5_0:1:2,mlx5_*", "mlx5_2:1:0 mlx5_0:1:2 mlx5_1:1:0 "},
		{"", "mlx5_1:2", "no port is usable: mlx5_1:2: it is not active"},
		{"", "mlx5_0:1:9", "no port is usable: mlx5_0:1: it has no address that the settings allow"},
		{"", "hfi1_0", "GOMPI_VERBS_PORTS names none of this host's ports, which are mlx5_0:1, mlx5_1:1, mlx5_1:2, mlx5_2:1"},
	} {
		chosen, err := choosePorts(host, settings("GOMPI_IFACE", c.iface, "GOMPI_VERBS_PORTS", c.ports))
		got := ""
		for _, p := range chosen {
			got += fmt.Sprintf("%s:%d ", p.Name(), p.GID.Index)
		}
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	for _, bad := range []string{",", "a,", ":1", "a:0", "a:x", "a:1:", "a:1:256", "a:1:-1", "a:1:2:3", "[", "^a", "a b"} {
		_, err := setting.Read(func(name string) string { return map[string]string{"GOMPI_VERBS_PORTS": bad}[name] })
		if err == nil || !strings.Contains(err.Error(), "DEVICE:PORT") {
			t.Errorf("%q gave %v", bad, err)
		}
	}
}

func TestPairingOfPorts(t *testing.T) {
	ports := func(list string) (gids []card.GID, addresses []portAddress) {
		for text := range strings.FieldsSeq(list) {
			protocol := card.RoCEv2
			if strings.HasPrefix(text, "fe") {
				protocol = card.InfiniBand
			}
			g := gid(0, protocol, text, "")
			gids, addresses = append(gids, g), append(addresses, portAddress{Address: card.Address{GID: g.Value}, Protocol: protocol})
		}
		return gids, addresses
	}
	for _, c := range []struct{ local, remote, want string }{
		{"10.0.0.1/24 10.0.1.1/24", "10.0.1.2/24 10.0.0.2/24", "[{1 0} {0 1}]"},
		{"10.0.1.1/24 10.0.9.1/24", "10.0.0.2/24 10.0.1.2/24", "[{0 1}]"},
		{"10.1.0.1/24 10.1.1.1/24", "10.2.0.2/24 10.2.1.2/24", "[{0 0} {1 1}]"},
		{"10.0.0.1/24 10.0.0.2/24", "10.0.0.2/24 10.0.0.1/24", "[{1 0} {0 1}]"},
		{"fe80::1/64 fe80::2/64", "fe80::3/64", "[{0 0}]"},
		{"fe80::1/64", "fec0::3/64", "[]"},
		{"fe80::1/64 fd00::1/64", "10.0.0.2/24", "[]"},
	} {
		local, _ := ports(c.local)
		_, remote := ports(c.remote)
		if got := fmt.Sprint(pairPorts(local, remote)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
