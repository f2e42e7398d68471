package launcher

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/gompi/gompi/internal/base/setting"
)

// linkSettings are those that concern the launcher's own links too.
var linkSettings = []string{"GOMPI_ENCRYPT", "GOMPI_FAILURE_TIMEOUT", "GOMPI_FAN_OUT", "GOMPI_IFACE", "GOMPI_PORT_RANGE"}

// readLinkSettings reads linkSettings as the first program gets them. The others have their defaults.
func readLinkSettings(programs []Program) (first setting.Settings, err error) {
	for i, program := range programs {
		settings, err := setting.Read(func(name string) string {
			if !slices.Contains(linkSettings, name) {
				return ""
			}
			for _, entry := range slices.Backward(program.Env) {
				if value, ok := strings.CutPrefix(entry, name+"="); ok {
					return value
				}
			}
			return os.Getenv(name)
		})
		switch {
		case err != nil:
			return first, err
		case i == 0:
			first = settings
		case settings.Encrypt != first.Encrypt:
			return first, errors.New("GOMPI_ENCRYPT differs between the programs; give it to all or none")
		}
	}
	return first, nil
}
