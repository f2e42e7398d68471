package sockets

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
)

const (
	// maxAddresses bounds the addresses that one rank publishes.
	maxAddresses = 32
	// maxRails bounds the rails between two ranks.
	maxRails          = 8
	listenAddressSize = 25
)

// listenAddress is an address on which a rank listens. A lane's address is a list
// of them, each encoded in listenAddressSize bytes.
type listenAddress struct {
	addr     netip.Addr
	port     uint16
	ifIndex  uint16 // the same for all addresses of one interface
	mbits    uint32 // 0 if unknown
	distance uint8  // from its rank's CPUs
	// encrypted is true if the listener speaks TLS. It is encoded as the top bit of mbits.
	encrypted bool
}

const encryptedBit = 1 << 31

// interfaceID is the address's interface as path.remote names it.
func (e listenAddress) interfaceID() string {
	if e.addr.IsLoopback() {
		return loopbackName
	}
	return strconv.Itoa(int(e.ifIndex))
}

func (e listenAddress) String() string { return netip.AddrPortFrom(e.addr, e.port).String() }

func (e listenAddress) appendTo(encoded []byte) []byte {
	addr := e.addr.As16()
	encoded = binary.LittleEndian.AppendUint16(append(encoded, addr[:]...), e.port)
	encoded = binary.LittleEndian.AppendUint16(encoded, e.ifIndex)
	if e.encrypted {
		e.mbits |= encryptedBit
	}
	return append(binary.LittleEndian.AppendUint32(encoded, e.mbits), e.distance)
}

func decodeAddresses(encoded []byte) ([]listenAddress, error) {
	if len(encoded) == 0 {
		return nil, errors.New("the peer does not have this lane")
	}
	if len(encoded)%listenAddressSize != 0 || len(encoded) > maxAddresses*listenAddressSize {
		return nil, fmt.Errorf("the peer's list of addresses is malformed (%d bytes)", len(encoded))
	}
	list := make([]listenAddress, 0, len(encoded)/listenAddressSize)
	for b := range slices.Chunk(encoded, listenAddressSize) {
		list = append(list, listenAddress{
			addr:      netip.AddrFrom16([16]byte(b)).Unmap(),
			port:      binary.LittleEndian.Uint16(b[16:]),
			ifIndex:   binary.LittleEndian.Uint16(b[18:]),
			mbits:     binary.LittleEndian.Uint32(b[20:]) &^ encryptedBit,
			distance:  b[24],
			encrypted: binary.LittleEndian.Uint32(b[20:])&encryptedBit != 0,
		})
	}
	return list, nil
}

// candidate is an address of a peer that is worth dialling.
type candidate struct {
	listenAddress
	// from is the local address on the same subnet, if there is one.
	from *localAddress
}

// priority orders candidates: those on a local subnet before routed ones, then by speed, then
// by how near the interfaces are to the two ranks.
func (c candidate) priority() int64 {
	if c.from == nil {
		return int64(c.mbits)<<9 - int64(c.distance)
	}
	return 1<<42 + int64(min(c.mbits, c.from.mbits))<<9 - int64(c.distance) - int64(c.from.distance)
}

// candidates returns the peer's addresses to dial, best first. A peer on this
// machine is reached over loopback. For any other, an address that this host
// has too (docker0) would lead back here, and is left out. If that leaves nothing,
// two host names stand for one machine, and loopback is right after all.
func candidates(localAddrs []localAddress, peerAddrs []listenAddress, sameMachine bool) []candidate {
	var loopback, shared, foreign []candidate
	for _, e := range peerAddrs {
		c := candidate{listenAddress: e}
		if i := slices.IndexFunc(localAddrs, func(a localAddress) bool { return a.network.Contains(e.addr) }); i >= 0 {
			c.from = &localAddrs[i]
		}
		switch {
		case e.addr.IsLoopback():
			loopback = append(loopback, c)
		case slices.ContainsFunc(localAddrs, func(a localAddress) bool { return a.addr == e.addr }):
			shared = append(shared, c)
		default:
			foreign = append(foreign, c)
		}
	}
	if len(foreign) == 0 || sameMachine && len(loopback) > 0 {
		if len(loopback) == 0 {
			return shared
		}
		return loopback
	}
	slices.SortStableFunc(foreign, func(a, b candidate) int { return int(b.priority() - a.priority()) })
	return foreign
}

// path is the pair of interfaces that a connection joins. Connections that share
// either interface share its bandwidth, so only one of them is kept.
type path struct {
	local, remote string
	mbits         int // the slower end's reported speed, or 0
	distance      int // of both ends from their ranks' CPUs
}

func (p path) loopback() bool { return p.local == loopbackName }

func (p path) overlaps(q path) bool { return p.local == q.local || p.remote == q.remote }

func pathBetween(localAddrs []localAddress, peerAddrs []listenAddress, local, remote netip.Addr) path {
	if remote.IsLoopback() || local == remote {
		return path{local: loopbackName, remote: loopbackName}
	}
	p := path{local: local.String(), remote: remote.String()}
	near := slices.IndexFunc(localAddrs, func(a localAddress) bool { return a.addr == local })
	far := slices.IndexFunc(peerAddrs, func(e listenAddress) bool { return e.addr == remote })
	if near >= 0 {
		p.local = localAddrs[near].name
	}
	if far >= 0 {
		p.remote = peerAddrs[far].interfaceID()
	}
	if near >= 0 && far >= 0 {
		p.mbits = int(min(localAddrs[near].mbits, peerAddrs[far].mbits))
		p.distance = int(localAddrs[near].distance) + int(peerAddrs[far].distance)
	}
	return p
}

// predictPaths predicts the rails to a peer before any is connected.
func predictPaths(localAddrs []localAddress, peerAddrs []listenAddress, sameMachine bool) []path {
	var paths []path
	list := candidates(localAddrs, peerAddrs, sameMachine)
	for _, c := range list {
		if c.from == nil || len(paths) == maxRails {
			break
		}
		if p := pathBetween(localAddrs, peerAddrs, c.from.addr, c.addr); !slices.ContainsFunc(paths, p.overlaps) {
			paths = append(paths, p)
		}
	}
	switch {
	case len(paths) > 0:
		return paths
	case list[0].addr.IsLoopback():
		return []path{{local: loopbackName}}
	default:
		return []path{{local: "the route to " + list[0].addr.String(), mbits: int(list[0].mbits)}}
	}
}
