package testnet

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Rates are in bits per second, and a rate of 0 lifts the limit. The limits of
// this file are independent: a packet passes all that lie on its way.

// Shape limits what the host sends on a link.
func (h *Host) Shape(link int, rate int64) error { return h.limit(fmt.Sprint("eth", link), rate) }

// ShapeReceive limits what the host receives on a link.
func (h *Host) ShapeReceive(link int, rate int64) error {
	return h.cluster.fabric.limit(h.port(link), rate)
}

// ShapeUplink limits a rack's uplink on each link, in each direction.
func (c *Cluster) ShapeUplink(rack int, rate int64) error {
	var errs []error
	for link := range c.options.Links {
		errs = append(errs, c.fabric.limit(uplinkPort(rack, link), rate), c.fabric.limit(downlinkPort(rack, link), rate))
	}
	return errors.Join(errs...)
}

// UplinkBytes returns the bytes that have left a rack so far, on all links and with the packets' headers.
func (c *Cluster) UplinkBytes(rack int) (total int64, err error) {
	for link := range c.options.Links {
		out, err := c.fabric.Run("ip", "-json", "-stats", "link", "show", "dev", uplinkPort(rack, link))
		if err != nil {
			return 0, err
		}
		var devices [1]struct {
			Stats64 struct{ Tx struct{ Bytes int64 } }
		}
		if err := json.Unmarshal([]byte(out), &devices); err != nil {
			return 0, err
		}
		total += devices[0].Stats64.Tx.Bytes
	}
	return total, nil
}

// ShapePair limits what one host sends to another on a link. It leaves the
// other direction, and their traffic with other hosts, alone.
func (c *Cluster) ShapePair(from, to *Host, link int, rate int64) error {
	// The pair's packets make a detour through a device of their own.
	detour, port := fmt.Sprintf("pair%d-%d-%d", from.number, to.number, link), from.port(link)
	if _, absent := c.fabric.Run("ip", "link", "show", "dev", detour); absent != nil {
		if err := c.fabric.ip(fmt.Sprintf("link add name %s up type ifb\n", detour)); err != nil {
			return err
		}
		var b strings.Builder
		fmt.Fprintf(&b, "qdisc replace dev %s handle ffff: ingress\n", port)
		for _, addr := range to.addrs(link) {
			match := "protocol ip prio 4 u32 match ip dst"
			if addr.Is6() {
				match = "protocol ipv6 prio 6 u32 match ip6 dst"
			}
			fmt.Fprintf(&b, "filter add dev %s parent ffff: %s %s action mirred egress redirect dev %s\n", port, match, addr, detour)
		}
		if _, err := c.fabric.runWithInput(b.String(), "tc", "-batch", "-"); err != nil {
			return err
		}
	}
	return c.fabric.limit(detour, rate)
}

// limit puts a token bucket on what a device of the host sends.
func (h *Host) limit(device string, rate int64) error {
	// The bucket holds 2 ms of traffic, and at least two offloaded segments.
	burst := max(rate/8/500, 128<<10)
	commands := fmt.Sprintf("qdisc replace dev %s root tbf rate %dbit burst %d latency 100ms\n", device, rate, burst)
	if rate == 0 { // deleting fails unless there is something to delete
		commands = fmt.Sprintf("qdisc replace dev %s root pfifo\nqdisc delete dev %[1]s root\n", device)
	}
	_, err := h.runWithInput(commands, "tc", "-batch", "-")
	return err
}

// Lose makes the host's cable to a link drop a fraction of the TCP packets in
// each direction, at random. A fraction of 0 mends it. The kernel passes up to
// 64 KiB of a stream as one packet, so losses come in bursts.
func (h *Host) Lose(link int, fraction float64) error {
	const scale = 1_000_000
	table := "bridge loss-" + h.port(link)
	rules := fmt.Sprintf("add table %s\ndelete table %[1]s\n", table)
	if fraction > 0 {
		rules += fmt.Sprintf("add table %s\nadd chain %[1]s forward { type filter hook forward priority 0; }\n", table)
		for _, side := range []string{"iifname", "oifname"} {
			rules += fmt.Sprintf("add rule %s forward %s %q meta l4proto tcp numgen random mod %d <= %d drop\n",
				table, side, h.port(link), scale, max(int(fraction*scale), 1)-1)
		}
	}
	_, err := h.cluster.fabric.Run("nft", rules)
	return err
}
