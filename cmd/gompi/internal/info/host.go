// Package info is gompi info, which describes this host and explains the choice
// of a collective's algorithm. It owns only the presentation: the facts come
// from packages ucx and collectives. It joins no job and sends nothing.
package info

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/gompi/gompi/collectives"
	_ "github.com/gompi/gompi/gpu" // for the driver behind device.Report
	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/base/version"
	"github.com/gompi/gompi/internal/collectives/reduce"
	"github.com/gompi/gompi/ucx"
	_ "github.com/gompi/gompi/ucx/verbs" // for ucx.Probe
)

// Command returns the tool.
func Command() *cli.Command {
	tool := &cli.Command{
		Name: "info", Usage: "list this host's lanes, interfaces, devices and settings, or explain a collective",
		UsageText:   "gompi info\ngompi info COLLECTIVE --ranks N [flags]",
		Description: `"gompi info COLLECTIVE --help" lists the flags.`,
		Action:      func(c *cli.Context) error { return describeHost(c.App.Writer) },
	}
	for _, op := range collectives.Operations() {
		tool.Subcommands = append(tool.Subcommands, explainCommand(op))
	}
	return tool
}

// describeHost prints what it can even if a setting is bad, and then fails.
func describeHost(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	host, _ := os.Hostname() // on an error the name is left empty
	fmt.Fprintf(w, "gompi %s, %s, host %s, %d cores, %s reductions\n", version.String(), runtime.Version(), host, runtime.NumCPU(), reduce.InstructionSet())
	settings, err := setting.Read(os.Getenv)
	if err == nil {
		err = describeTransports(w, &settings)
	}
	if describeSettings(w) {
		err = errors.New("a setting is unusable, so no job could start")
	}
	return errors.Join(err, w.Flush())
}

func describeTransports(w io.Writer, settings *setting.Settings) error {
	lanes, err := ucx.Probe()
	if err != nil {
		return err
	}
	devices, noDevice := device.Report()
	cuda := ucx.Lane{Name: "cuda", About: "GPU memory within a node, by CUDA IPC", Unusable: noDevice}
	if !settings.Allows(cuda.Name) {
		cuda.Unusable = errors.New("GOMPI_LANES leaves it out")
	}
	fmt.Fprintln(w, "\nLanes")
	for _, l := range append(lanes, cuda) {
		fmt.Fprintf(w, "  %s\t%s\t%s\n", l.Name, l.About, usability(l.Unusable, l.Limited))
	}

	interfaces, err := ucx.Interfaces()
	if err != nil {
		return err
	}
	fmt.Fprintln(w, "\nInterfaces")
	for _, i := range interfaces {
		speed, limited := "", error(nil)
		if i.BitsPerSecond > 0 {
			speed = fmt.Sprintf("%g Gbit/s", float64(i.BitsPerSecond)/1e9)
		}
		if i.Loopback {
			limited = errors.New("only within this host")
		}
		fmt.Fprintf(w, "  %s\t%s\t%s\t%s\n", i.Name, strings.Trim(fmt.Sprint(i.Addrs), "[]"), speed, usability(i.Unusable, limited))
	}

	fmt.Fprintln(w, "\nDevices")
	if len(devices) == 0 {
		devices = []string{"none"}
	}
	for _, line := range devices {
		fmt.Fprintf(w, "  %s\n", line)
	}
	return nil
}

func usability(unusable, limited error) string {
	switch {
	case unusable != nil:
		return "unusable: " + unusable.Error()
	case limited != nil:
		return "usable, but " + limited.Error()
	}
	return "usable"
}

// describeSettings reports whether any setting is bad.
func describeSettings(w io.Writer) (bad bool) {
	fmt.Fprintln(w, "\nSettings")
	for _, v := range setting.Variables() {
		value, note := cmp.Or(v.Default, "-"), v.Meaning
		if set := os.Getenv(v.Name); set != "" {
			value = fmt.Sprintf("%q (set)", set)
		}
		if err := checkSetting(v.Name); err != nil {
			note, bad = usability(err, nil), true
		}
		fmt.Fprintf(w, "  %s\t%s\t%s\n", v.Name, value, note)
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); unknown(name) {
			fmt.Fprintf(w, "  %s\t(set)\tignored: there is no such setting\n", name)
		}
	}
	return bad
}

// unknown reports whether a variable looks like gompi's and is not, as after a
// misspelling.
func unknown(name string) bool {
	rest, ours := strings.CutPrefix(name, "GOMPI_")
	return ours && !strings.HasPrefix(rest, "TEST_") &&
		!slices.Contains([]string{"AGENT", "JOINED", "SECRET", "CC", "CXX"}, rest) &&
		!slices.ContainsFunc(setting.Variables(), func(v setting.Variable) bool { return v.Name == name })
}

// checkSetting tries one variable as if no other were set.
func checkSetting(name string) error {
	s, err := setting.Read(func(wanted string) string {
		if wanted != name {
			return ""
		}
		return os.Getenv(name)
	})
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err)
	}
	_, err = loadTuning(s.Tuning, s.Algorithm)
	return err
}
