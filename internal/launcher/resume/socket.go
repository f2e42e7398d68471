package resume

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/base/setting"
)

// probeInterval is the time between TCP's keepalive probes, which do not back off.
const probeInterval = time.Second

// keepAlive has a TCP connection break once the remote kernel has been silent for limit. That
// still answers for a process that is busy or stopped. If the system refuses the options, the
// exit of a process is still noticed, but the loss of a whole host is not.
func keepAlive(socket net.Conn, limit time.Duration) {
	conn, ok := socket.(*net.TCPConn)
	if !ok {
		return
	}
	const maxProbes = 127 // Linux takes no more, but goes by TCP_USER_TIMEOUT
	limit = min(max(limit, 2*probeInterval), 24*time.Hour)
	_ = conn.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: probeInterval, Interval: probeInterval, Count: min(int(limit/probeInterval), maxProbes)})
	// Keepalive does not probe while data is unacknowledged. TCP_USER_TIMEOUT covers that case.
	if raw, err := conn.SyscallConn(); err == nil && runtime.GOOS == "linux" {
		const tcpUserTimeout = 18
		_ = raw.Control(func(fd uintptr) {
			_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, tcpUserTimeout, int(limit.Milliseconds()))
		})
	}
}

// Network returns a text that is equal for processes that share loopback and abstract Unix sockets.
func Network() string {
	kernel, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without /proc, the host name must do
	namespace, _ := os.Readlink("/proc/self/ns/net")
	if len(kernel) == 0 {
		namespace, _ = os.Hostname()
	}
	return strings.TrimSpace(string(kernel)) + namespace
}

// OpenPorts listens on every address of this host that other hosts might reach, as far as the
// settings allow. It fails only if it can on none.
func OpenPorts(settings *setting.Settings) (listeners []net.Listener, err error) {
	filter, _ := setting.ParseFilter(settings.Iface) // setting.Read has checked it
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	failure := errors.New("no interface has a usable address")
	for _, each := range interfaces {
		addrs, _ := each.Addrs() // one that has just vanished has none
		for _, addr := range addrs {
			prefix, _ := netip.ParsePrefix(addr.String())
			if each.Flags&net.FlagRunning == 0 || !prefix.Addr().IsGlobalUnicast() || !filter.Allows(each.Name, prefix.Addr()) {
				continue
			}
			l, err := OpenPort(prefix.Addr(), settings)
			if err != nil {
				failure = err
				continue
			}
			listeners = append(listeners, l)
		}
	}
	if listeners == nil {
		return nil, failure
	}
	return listeners, nil
}

// OpenPort listens on one address. It takes the highest free port of the settings' range.
func OpenPort(addr netip.Addr, settings *setting.Settings) (net.Listener, error) {
	ports, _ := setting.ParsePortRange(settings.PortRange) // setting.Read has checked it
	for port := ports.High; ; port-- {
		l, err := net.Listen("tcp", netip.AddrPortFrom(addr, uint16(port)).String())
		if port == ports.Low || !errors.Is(err, syscall.EADDRINUSE) {
			return l, err
		}
	}
}

// isSilence reports whether err is the kernel's way to give a connection up at keepAlive's limit.
// It then names the latest error that the network has reported, if there was one.
func isSilence(err error) bool {
	return errors.Is(err, syscall.ETIMEDOUT) || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH)
}
