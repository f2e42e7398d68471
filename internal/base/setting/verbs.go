package setting

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
)

// VerbsPort is an item of GOMPI_VERBS_PORTS.
type VerbsPort struct {
	// Device is a name or a pattern.
	Device string
	// Port is 0 for every port, and GID is -1 unless the user has chosen an index.
	Port, GID int
}

// Matches reports whether the item names a port.
func (v VerbsPort) Matches(device string, port int) bool {
	matched, _ := path.Match(v.Device, device) // checked by parseVerbsPorts
	return matched && (v.Port == 0 || v.Port == port)
}

func parseVerbsPorts(list string) (ports []VerbsPort, err error) {
	for item := range strings.SplitSeq(list, ",") {
		parts := strings.Split(strings.TrimSpace(item), ":")
		v := VerbsPort{Device: parts[0], GID: -1}
		_, err := path.Match(v.Device, "")
		good := err == nil && v.Device != "" && len(parts) <= 3 && !strings.ContainsAny(v.Device, "^ \t\r\n")
		for i := 1; good && i < len(parts); i++ {
			n, err := strconv.ParseUint(parts[i], 10, 8)
			if i == 1 {
				v.Port = int(n)
			} else {
				v.GID = int(n)
			}
			good = err == nil && v.Port > 0
		}
		if !good {
			return nil, fmt.Errorf("%q is not DEVICE, DEVICE:PORT or DEVICE:PORT:GID, such as mlx5_0:1", item)
		}
		ports = append(ports, v)
	}
	return ports, nil
}

func parseByte(text string) (uint8, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 8)
	if err != nil {
		return 0, errors.New("want a number from 0 to 255")
	}
	return uint8(n), nil
}
