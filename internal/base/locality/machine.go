package locality

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"sync"
)

// Machine returns a name that is the same for the processes that can reach each other over loopback
// and abstract Unix sockets: those of one running kernel and one network namespace. The host's name
// is part of it, since virtual machines that were restored from one snapshot agree in the rest.
var Machine = sync.OnceValue(func() string {
	// What a system lacks is left out.
	host, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	network, _ := os.Readlink("/proc/self/ns/net")
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", host, boot, network))
	return hex.EncodeToString(sum[:12])
})
