package setting

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// MaxRackLevels is the most levels that a network may have above its hosts.
const MaxRackLevels = 8

const maxRackLength = 1024

// CheckRack checks the name of a rack: a word, or a path such as "hall1/row2/rack3" that
// first names the larger groups which hold it.
func CheckRack(path string) error {
	names := strings.Split(path, "/")
	switch {
	case len(path) > maxRackLength:
		return fmt.Errorf("the name of a rack is limited to %d bytes", maxRackLength)
	case len(names) > MaxRackLevels:
		return fmt.Errorf("a rack's path is limited to %d levels", MaxRackLevels)
	case slices.Contains(names, "") || strings.ContainsFunc(path, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }):
		return fmt.Errorf("%q is not a rack: write a name without spaces, or a path such as row2/rack3", path)
	}
	return nil
}

// slurmRack returns the rack that Slurm's topology plugin gives this node, or "". The address
// is "top.leaf.node", and the pattern has a word for each of its parts. Slurm leaves the part of
// a level empty if the node has no switch there.
func slurmRack(getenv func(string) string) string {
	levels := strings.Count(getenv("SLURM_TOPOLOGY_ADDR_PATTERN"), ".")
	parts := strings.SplitN(getenv("SLURM_TOPOLOGY_ADDR"), ".", levels+1)
	return strings.Join(slices.DeleteFunc(parts[:len(parts)-1], func(name string) bool { return name == "" }), "/")
}
