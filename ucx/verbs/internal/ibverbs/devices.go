package ibverbs

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/locality"
	"github.com/gompi/gompi/ucx/verbs/internal/card"
)

// eachDevice calls f with each device's name. A device is valid only during the call.
func (l *Library) eachDevice(f func(name string, d uintptr)) error {
	var count int32
	list, err := l.create(getDeviceList, uintptr(unsafe.Pointer(&count)))
	if err != nil {
		return err
	}
	defer l.call(freeDeviceList, list)
	for _, d := range unsafe.Slice(view[uintptr](list), count) {
		f(unix.ByteSliceToString(view[device](d).name[:]), d)
	}
	return nil
}

// Ports implements card.Library.
func (l *Library) Ports() (ports []card.PortInfo, failures error) {
	err := l.eachDevice(func(name string, d uintptr) {
		found, err := l.portsOf(name, d)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", name, err))
		}
		ports = append(ports, found...)
	})
	return ports, errors.Join(err, failures)
}

func (l *Library) portsOf(name string, d uintptr) (ports []card.PortInfo, err error) {
	if view[device](d).transport != transportIB {
		return []card.PortInfo{{Device: name, Number: 1, Unusable: "it is neither InfiniBand nor RoCE"}}, nil
	}
	context, err := l.create(openDevice, d)
	if err != nil {
		return nil, err
	}
	defer l.call(closeDevice, context)
	var attr deviceAttr
	if err := l.do(queryDevice, context, uintptr(unsafe.Pointer(&attr))); err != nil {
		return nil, err
	}
	distance, tableSize := locality.DeviceDistance("class/infiniband/"+name), 1
	for i := range attr.physicalPorts {
		var port portAttr
		if err := l.do(queryPort, context, uintptr(i+1), uintptr(unsafe.Pointer(&port))); err != nil {
			return nil, err
		}
		info := card.PortInfo{
			Device: name, Number: i + 1, LID: port.lid, MTU: uint8(port.mtu), Gbits: port.gbits(), Distance: distance,
			Atomics: attr.atomics != 0, MaxReads: uint8(min(attr.maxReadsIn, attr.maxReadsOut, math.MaxUint8)),
		}
		if attr.sharedQueues == 0 {
			info.Unusable = "it has no shared receive queues"
		} else if port.state != portActive {
			info.Unusable = "it is not active"
		}
		ports, tableSize = append(ports, info), tableSize+int(port.gids)
	}
	table := make([]gidEntry, tableSize)
	count := int(l.call(queryGIDTable, context, uintptr(unsafe.Pointer(&table[0])), uintptr(len(table)), 0, unsafe.Sizeof(table[0])))
	if count < 0 {
		return nil, check(symbols[queryGIDTable], uintptr(count))
	}
	for _, e := range table[:count] {
		if i := int(e.port) - 1; i >= 0 && i < len(ports) && e.index <= math.MaxUint8 && e.protocol <= uint32(card.RoCEv2) {
			ports[i].GIDs = append(ports[i].GIDs, e.describe())
		}
	}
	return ports, nil
}

// gbits returns the port's data rate, or 10 if its codes are unknown.
func (p *portAttr) gbits() int {
	lanes := map[uint8]int{1: 1, 2: 4, 4: 8, 8: 12, 16: 2}[p.width]
	each := map[uint8]int{1: 2, 2: 4, 4: 8, 8: 10, 16: 14, 32: 25, 64: 50, 128: 100}[p.speed]
	if lanes*each == 0 {
		return 10
	}
	return lanes * each
}

func (e *gidEntry) describe() card.GID {
	g := card.GID{Index: uint8(e.index), Protocol: card.Protocol(e.protocol), Value: e.gid}
	if e.netDevice == 0 {
		return g
	}
	iface, err := net.InterfaceByIndex(int(e.netDevice))
	if err != nil {
		return g // it is in another network namespace
	}
	g.Interface = iface.Name
	addrs, _ := iface.Addrs() // without them the subnet is unknown
	for _, a := range addrs {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr() == g.Addr() {
			g.Subnet = prefix.Masked()
		}
	}
	return g
}
