//go:build system && linux

package links

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/test/testnet"
)

var (
	baseline = flag.String("baseline", "", "a `checkout` of another commit, with which BenchmarkCost compares plain TCP")
	cases    = flag.String("cases", "pingpong:8 pingpong:4194304 rate:8 rate:65536 rate:4194304", "the cases of bench/gobench that it times")
	launches = flag.Int("launches", 9, "how often it launches each variant")
)

// BenchmarkCost prints the median times of plain and encrypted TCP, over loopback and between two
// emulated hosts. The variants take turns, so that a drifting machine affects them alike.
func BenchmarkCost(b *testing.B) {
	type variant struct{ name, bin, flag string }
	variants := []variant{{"plain", b.TempDir(), "--lanes=tcp"}}
	must(b, build(root, variants[0].bin, "./cmd/gompirun", "./bench/gobench"))
	variants = append(variants, variant{"encrypted", variants[0].bin, "--encrypt"})
	if *baseline != "" {
		variants = append(variants, variant{"baseline", b.TempDir(), "--lanes=tcp"})
		must(b, build(*baseline, variants[2].bin, "./cmd/gompirun", "./bench/gobench"))
	}
	c, specs := testnet.Start(b, testnet.Options{Hosts: 2, SSH: true}), strings.Fields(*cases)
	for _, where := range [][]string{{"--virtual-nodes", "2"}, {"-H", c.HostList(1)}} {
		times := map[[2]string][]float64{}
		for range *launches {
			for _, v := range variants {
				out, err := c.Head.Run(v.bin+"/gompirun", slices.Concat([]string{"-np", "2", "--lanes", "tcp", v.flag}, where, []string{v.bin + "/gobench", "0.1"}, specs)...)
				must(b, err)
				for line := range strings.Lines(out) {
					var spec string
					var seconds float64
					if n, _ := fmt.Sscanf(line, "result %s %g", &spec, &seconds); n == 2 {
						times[[2]string{spec, v.name}] = append(times[[2]string{spec, v.name}], seconds)
					}
				}
			}
		}
		for _, spec := range specs {
			median := func(name string) float64 {
				all := slices.Sorted(slices.Values(times[[2]string{spec, name}]))
				if len(all) != *launches {
					b.Fatalf("%s, %s: %d right results of %d", spec, name, len(all), *launches)
				}
				return all[len(all)/2]
			}
			fmt.Printf("%-20s %-18s plain %8.2f us   encrypted/plain %.2f", strings.Join(where, " "), spec, 1e6*median("plain"), median("encrypted")/median("plain"))
			if *baseline != "" {
				fmt.Printf("   plain/baseline %.2f", median("plain")/median("baseline"))
			}
			fmt.Println()
		}
	}
}
