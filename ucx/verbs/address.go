package verbs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/gompi/gompi/ucx/verbs/internal/card"
)

var le = binary.LittleEndian

// portAddress is what a rank publishes of each of its ports.
type portAddress struct {
	// Address is that of the queue pair for datagrams.
	card.Address
	// Instance is random. A rank that joins its job again may get the same queue pair, and must not
	// take a late datagram from the time before for its own.
	Instance uint32
	// Table is where the rank's table of regions is, and TableKey reads it through this port.
	Table    uint64
	TableKey uint32
	Gbits    uint16
	Protocol card.Protocol
	MTU      uint8
	MaxReads uint8
	Atomics  bool
}

func (p *portAddress) addr() netip.Addr { return netip.AddrFrom16(p.GID).Unmap() }

func (p *portAddress) String() string {
	if p.Protocol == card.InfiniBand {
		return fmt.Sprintf("InfiniBand LID %d", p.LID)
	}
	return fmt.Sprintf("%v %v", p.Protocol, p.addr())
}

func decodeAddress(encoded []byte) ([]portAddress, error) {
	size := binary.Size(portAddress{})
	if len(encoded) == 0 || len(encoded)%size != 0 || len(encoded) > maxPorts*size {
		return nil, errors.New("the peer does not have this lane")
	}
	ports := make([]portAddress, len(encoded)/size)
	_, err := binary.Decode(encoded, le, ports)
	return ports, err
}

// closeness says how surely one port reaches another.
type closeness int

const (
	unreachable closeness = iota
	routed
	sameSubnet
	samePort
)

func closenessOf(local *card.GID, remote *portAddress) closeness {
	switch {
	case local.Protocol != remote.Protocol || local.Addr().Is4() != remote.addr().Is4():
		return unreachable
	case local.Value == remote.GID:
		return samePort
	case local.Protocol == card.InfiniBand && [8]byte(local.Value[:]) != [8]byte(remote.GID[:]):
		return unreachable // the first half of a GID is its subnet
	case local.Protocol == card.InfiniBand || local.Subnet.Contains(remote.addr()):
		return sameSubnet
	}
	return routed
}

// A pair is the indexes of the two ports of a rail.
type pair struct{ local, remote int }

// pairPorts returns the rails between two ranks, in the order of the peer's ports. No port is in two.
// Ports in different subnets are paired only if no two share one.
func pairPorts(local []card.GID, remote []portAddress) (pairs []pair) {
	for level := samePort; level > routed || level == routed && len(pairs) == 0; level-- {
		for j := range remote {
			for i := range local {
				taken := slices.ContainsFunc(pairs, func(p pair) bool { return p.local == i || p.remote == j })
				if !taken && closenessOf(&local[i], &remote[j]) == level {
					pairs = append(pairs, pair{i, j})
				}
			}
		}
	}
	slices.SortFunc(pairs, func(a, b pair) int { return a.remote - b.remote })
	return pairs
}
