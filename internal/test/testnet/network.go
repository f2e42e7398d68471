package testnet

import (
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// Addr returns the host's address on a link: the IPv4 one if it has both.
func (h *Host) Addr(link int) netip.Addr { return h.addrs(link)[0] }

// Addr6 returns the IPv6 address that the host has on a link unless the
// cluster's family is IPv4.
func (h *Host) Addr6(link int) netip.Addr {
	return netip.MustParseAddr(fmt.Sprintf("fd77:%d::%d", link, h.number))
}

func (h *Host) addrs(link int) []netip.Addr {
	v4 := netip.AddrFrom4([4]byte{10, 77, byte(link), byte(h.number)})
	switch h.cluster.options.Family {
	case IPv6:
		return []netip.Addr{h.Addr6(link)}
	case DualStack:
		return []netip.Addr{v4, h.Addr6(link)}
	}
	return []netip.Addr{v4}
}

func (c *Cluster) hostsFile() string {
	var b strings.Builder
	b.WriteString("127.0.0.1 localhost\n::1 localhost\n")
	for _, h := range c.all() {
		for _, addr := range h.addrs(0) {
			fmt.Fprintf(&b, "%s %s %[2]s.%s\n", addr, h.Name, Domain)
		}
	}
	return b.String()
}

// port names the fabric's end of the host's cable to a link.
func (h *Host) port(link int) string { return fmt.Sprintf("%s-%d", h.Name, link) }

// bridge names the bridge that the host's cable to a link is plugged into.
func (h *Host) bridge(link int) string {
	if racks := h.cluster.options.Racks; racks != nil && h != h.cluster.Head {
		return rackBridge(racks[h.number-1], link)
	}
	return fmt.Sprint("link", link)
}

// racks returns the racks that have hosts.
func (c *Cluster) racks() []int {
	return slices.Compact(slices.Sorted(slices.Values(c.options.Racks)))
}

func rackBridge(rack, link int) string { return fmt.Sprintf("rack%d-%d", rack, link) }

// uplinkPort is the rack's end of its uplink, and downlinkPort is the other end.
func uplinkPort(rack, link int) string   { return fmt.Sprintf("up%d-%d", rack, link) }
func downlinkPort(rack, link int) string { return fmt.Sprintf("down%d-%d", rack, link) }

func (h *Host) ip(commands string) error {
	_, err := h.runWithInput(commands, "ip", "-batch", "-")
	return err
}

// wire makes the bridges and cables, then gives the hosts their addresses.
func (c *Cluster) wire() error {
	var b strings.Builder
	for link := range c.options.Links {
		fmt.Fprintf(&b, "link add name link%d up type bridge mcast_snooping 0\n", link)
		for _, rack := range c.racks() {
			bridge, up, down := rackBridge(rack, link), uplinkPort(rack, link), downlinkPort(rack, link)
			fmt.Fprintf(&b, "link add name %s up type bridge mcast_snooping 0\n", bridge)
			fmt.Fprintf(&b, "link add name %s type veth peer name %s\n", up, down)
			fmt.Fprintf(&b, "link set dev %s up master %s\nlink set dev %s up master link%d\n", up, bridge, down, link)
		}
	}
	if err := c.fabric.ip(b.String()); err != nil {
		return err
	}
	if c.options.Uplink > 0 {
		for _, rack := range c.racks() {
			if err := c.ShapeUplink(rack, c.options.Uplink); err != nil {
				return err
			}
		}
	}
	return each(c.all(), (*Host).connect)
}

func (h *Host) connect() error {
	o := h.cluster.options
	var cables, ports, inside strings.Builder
	cable := func(name, port string) {
		fmt.Fprintf(&cables, "link add name %s netns %d type veth peer name %s netns %d\n",
			name, h.holder.Process.Pid, port, h.cluster.fabric.holder.Process.Pid)
		fmt.Fprintf(&ports, "link set dev %s up\n", port)
		fmt.Fprintf(&inside, "link set dev %s up\n", name)
	}
	inside.WriteString("link set dev lo up\n")
	if o.Decoys {
		cable("docker0", h.Name+"-docker")
		cable("dead0", h.Name+"-dead")
		// Without ARP, a connection over dead0 hangs instead of failing.
		fmt.Fprintf(&inside, "address add 172.17.0.1/16 dev docker0\naddress add 10.99.0.%d/24 dev dead0\nlink set dev dead0 arp off\n", h.number)
	}
	for link := range o.Links {
		cable(fmt.Sprint("eth", link), h.port(link))
		fmt.Fprintf(&ports, "link set dev %s master %s\n", h.port(link), h.bridge(link))
		if o.Hosts > maxResolvingHosts {
			h.fixNeighbors(&inside, link)
		}
		for _, addr := range h.addrs(link) {
			if addr.Is4() {
				fmt.Fprintf(&inside, "address add %s/24 dev eth%d\n", addr, link)
			} else {
				fmt.Fprintf(&inside, "address add %s/64 dev eth%d nodad\n", addr, link)
			}
		}
	}
	// Only the head knows the other holders by the caller's process ids.
	if err := h.cluster.Head.ip(cables.String()); err != nil {
		return err
	}
	if err := h.cluster.fabric.ip(ports.String()); err != nil {
		return err
	}
	if err := h.ip(inside.String()); err != nil {
		return err
	}
	if o.Rate > 0 && h != h.cluster.Head {
		for link := range o.Links {
			if err := h.Shape(link, o.Rate); err != nil {
				return err
			}
		}
	}
	return nil
}

// maxResolvingHosts is the most hosts that find each other by ARP. All namespaces share the machine's
// table of neighbors, which holds 1,024 entries besides the permanent ones.
const maxResolvingHosts = 24

// fixNeighbors writes the commands that give the host a permanent entry for every other on a link.
func (h *Host) fixNeighbors(commands io.Writer, link int) {
	mac := func(h *Host) string { return fmt.Sprintf("02:77:00:00:%02x:%02x", link, h.number) }
	fmt.Fprintf(commands, "link set dev eth%d address %s\n", link, mac(h))
	for _, other := range h.cluster.all() {
		for _, addr := range other.addrs(link) {
			fmt.Fprintf(commands, "neighbor add %s lladdr %s dev eth%d nud permanent\n", addr, mac(other), link)
		}
	}
}

// Unplug cuts the host off from a link. Its interface stays up, so nothing
// tells it or its peers.
func (h *Host) Unplug(link int) error {
	return h.cluster.fabric.ip(fmt.Sprintf("link set dev %s nomaster\n", h.port(link)))
}

// Plug undoes Unplug.
func (h *Host) Plug(link int) error {
	return h.cluster.fabric.ip(fmt.Sprintf("link set dev %s master %s\n", h.port(link), h.bridge(link)))
}

// Partition silently drops every packet between two hosts until Heal.
func (c *Cluster) Partition(a, b *Host) error { return c.block(a, b, "drop") }

// Isolate partitions a host from all others, the head included.
func (c *Cluster) Isolate(h *Host) error {
	return each(c.all(), func(other *Host) error {
		if other == h || other.holder == nil {
			return nil
		}
		return c.Partition(h, other)
	})
}

// Reset answers every TCP packet between two hosts with a reset until Heal.
// An idle connection breaks when it is next used.
func (c *Cluster) Reset(a, b *Host) error {
	return c.block(a, b, "tcp flags & rst == 0 reject with tcp reset")
}

// Heal undoes every Partition, Isolate and Reset.
func (c *Cluster) Heal() error {
	return each(c.all(), func(h *Host) error {
		if h.holder == nil {
			return nil
		}
		_, err := h.Run("nft", "add table inet faults; delete table inet faults")
		return err
	})
}

// ExpireAt has the kernel end later calls of Partition, Isolate and Reset at a whole second, which
// Heal cannot do in time on a busy machine.
func (c *Cluster) ExpireAt(t time.Time) { c.expiry = fmt.Sprint("meta time < ", t.Unix()) }

// block filters on arrival, because a sender can tell when its own host drops
// a packet.
func (c *Cluster) block(a, b *Host, verdict string) error {
	for _, pair := range [][2]*Host{{a, b}, {b, a}} {
		rules := "add table inet faults\nadd chain inet faults input { type filter hook input priority 0; }\n"
		for link := range c.options.Links {
			for _, addr := range pair[1].addrs(link) {
				family := "ip"
				if addr.Is6() {
					family = "ip6"
				}
				rules += fmt.Sprintf("add rule inet faults input %s saddr %s %s %s\n", family, addr, c.expiry, verdict)
			}
		}
		if _, err := pair[0].Run("nft", rules); err != nil {
			return err
		}
	}
	return nil
}
