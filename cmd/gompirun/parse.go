package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gompi/gompi/internal/base/setting"
	"github.com/gompi/gompi/internal/base/version"
	"github.com/gompi/gompi/launcher"
)

// command is a parsed command line.
type command struct {
	job                  launcher.Job
	dryRun, mergeStreams bool
	warnings             []string

	environ []string // gompirun's own
	env     []string // for every program
	errs    []error
}

// parse returns nil if there is nothing to run, as after --help.
func parse(args []string, environ []string, out io.Writer) (*command, error) {
	c, known := &command{environ: environ}, flags()
	segments, err := c.split(args, known)
	if err != nil {
		return nil, err
	}
	if err := gatherJobFlags(segments, known); err != nil {
		return nil, err
	}
	switch {
	case slices.Contains(segments[0].flags, "--help"):
		return nil, printHelp(out)
	case slices.Contains(segments[0].flags, "--version"):
		_, err := fmt.Fprintln(out, "gompirun", version.String())
		return nil, err
	}
	appFile, fromFile := segments[0].value("app")
	if fromFile {
		if segments, err = c.readAppFile(appFile, segments, known); err == nil {
			err = gatherJobFlags(segments, known)
		}
		if err != nil {
			return nil, err
		}
	}
	for i, s := range segments {
		if len(s.program) == 0 && !fromFile {
			return nil, errors.New("no program to run; see gompirun --help")
		}
		app := &cli.App{
			Flags:                     flags(),
			HideHelp:                  true,
			DisableSliceFlagSeparator: true,
			OnUsageError:              func(_ *cli.Context, err error, _ bool) error { return err },
			Action: func(flags *cli.Context) error {
				if i == 0 {
					c.readJob(flags)
				}
				if len(s.program) > 0 {
					c.readProgram(flags, s.program, i == 0)
				}
				return cmp.Or(c.errs...)
			},
		}
		if err := app.Run(append([]string{"gompirun"}, s.flags...)); err != nil {
			return nil, err
		}
	}
	if count, given := segments[0].value("np"); given && fromFile && count != strconv.Itoa(c.countedRanks()) {
		return nil, fmt.Errorf("-np %s is not the sum of the counts in %s; give each line its own -np", count, appFile)
	}
	c.warnOfPinning(segments)
	return c, nil
}

// countedRanks returns the sum of the programs' counts, or 0 if one has none.
func (c *command) countedRanks() (sum int) {
	for _, p := range c.job.Programs {
		if p.Ranks == 0 {
			return 0
		}
		sum += p.Ranks
	}
	return sum
}

func (c *command) failf(format string, args ...any) {
	c.errs = append(c.errs, fmt.Errorf(format, args...))
}

// readJob reads the flags for the whole job.
func (c *command) readJob(flags *cli.Context) {
	job := &c.job
	job.DisplayMap, c.dryRun, c.mergeStreams = flags.Bool("display-map"), flags.Bool("dry-run"), flags.Bool("merge-stderr-to-stdout")
	job.Hosts = c.hostList(flags)
	job.Hostfile = c.text(flags, "hostfile")
	job.VirtualNodes = c.count(flags, "virtual-nodes")
	job.Reducers = c.text(flags, "reducers")
	job.Preload = flags.Bool("preload-binary")
	job.ReplaceMPI = flags.Bool("replace-mpi")
	job.KeepGoing = flags.Bool("keep-going")
	job.SpareHosts = c.text(flags, "spare-hosts")
	if flags.IsSet("max-respawns") {
		n, err := strconv.Atoi(flags.String("max-respawns"))
		if err != nil || n < 0 {
			c.failf("--max-respawns takes a whole number from 0 up, not %q", flags.String("max-respawns"))
		}
		job.MaxRespawns = cmp.Or(n, -1) // zero would mean no limit
	}
	job.KeepDetached = flags.Bool("keep-detached")
	job.Timeout = c.seconds(flags, "timeout")
	job.ConnectTimeout = c.seconds(flags, "connect-timeout")
	job.KillAfter = c.seconds(flags, "kill-after")
	if flags.IsSet("kill-after") {
		job.KillAfter = max(job.KillAfter, time.Nanosecond) // zero would mean the default
	}
	job.StallAfter = c.seconds(flags, "stall-after")
	if flags.IsSet("stall-after") && job.StallAfter == 0 {
		job.StallAfter = -1 // zero would mean the default
	}
	job.AbortOnDeadlock = c.choice(flags, "on-deadlock", "report", "abort") == "abort"
	job.Check, job.Trace, job.Profile = flags.Bool("check"), c.text(flags, "trace"), flags.Bool("profile")
	job.ProfileFile = c.text(flags, "profile-file")
	if isProgram(job.ProfileFile) {
		c.failf("--profile-file would overwrite the program %s: it takes the name of a file to write", job.ProfileFile)
	}
	if isProgram(job.Trace) {
		c.failf("--trace would overwrite the program %s: unlike Intel MPI's -trace, it takes the name of a file to write", job.Trace)
	}
	job.OutputDir = c.text(flags, "output-filename")
	job.Prefix = linePrefix(flags.Bool("timestamp-output"), flags.Bool("tag-output"), flags.Bool("prepend-rank"))
	if text := cmp.Or(flags.String("stdin"), "0"); text != "none" {
		var err error
		if job.StdinRank, err = strconv.Atoi(text); err != nil {
			c.failf("--stdin takes a rank or none, not %q", text)
		}
		job.Stdin = foregroundStdin{}
	}

	c.applyCompatOptions(flags)
	c.env = slices.Concat(c.passed(flags, "g"), c.env, flags.StringSlice("genv"), c.exports("-x", flags.StringSlice("x")))
	for _, name := range []string{"lanes", "iface", "port-range", "failure-timeout"} {
		if flags.IsSet(name) {
			c.set("--"+name, "GOMPI_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_")), c.text(flags, name))
		}
	}
	if flags.Bool("show-lanes") {
		c.set("--show-lanes", "GOMPI_SHOW_LANES", "1")
	}
	if flags.Bool("encrypt") {
		c.set("--encrypt", "GOMPI_ENCRYPT", "1")
	}
	if flags.Bool("reproducible") {
		c.set("--reproducible", "GOMPI_REPRODUCIBLE", "1")
	}
	c.readGoTools(flags)
}

// readProgram reads the flags of one program. The -x and hosts of the first are the job's.
func (c *command) readProgram(flags *cli.Context, args []string, first bool) {
	p := launcher.Program{Args: args, Ranks: c.count(flags, "np"), Dir: c.text(flags, "wdir"), Env: slices.Concat(c.passed(flags, ""), c.env)}
	if !first {
		p.Env = slices.Concat(p.Env, c.exports("-x", flags.StringSlice("x")))
		p.Hosts, p.Hostfile = c.hostList(flags), c.text(flags, "hostfile")
	}
	p.Env = slices.Concat(p.Env, flags.StringSlice("env"))
	c.job.Programs = append(c.job.Programs, p)
}

// isProgram reports whether a file begins like an executable or a script.
func isProgram(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 4)) // what cannot be read is no program
	return string(start) == "\x7fELF" || strings.HasPrefix(string(start), "#!")
}

// set validates a GOMPI_ setting and adds it to every rank's environment.
func (c *command) set(flag, variable, value string) {
	_, err := setting.Read(func(name string) string {
		if name == variable {
			return value
		}
		return ""
	})
	if err != nil {
		c.failf("%s: %w", flag, err)
	}
	c.env = append(c.env, variable+"="+value)
}

func (c *command) hostList(flags *cli.Context) string {
	lists := flags.StringSlice("host")
	if slices.Contains(lists, "") {
		c.failf("-H has an empty value")
	}
	return strings.Join(lists, ",")
}

// text refuses an empty value, which is most often an unset shell variable.
func (c *command) text(flags *cli.Context, name string) string {
	if flags.IsSet(name) && flags.String(name) == "" {
		c.failf("--%s has an empty value", name)
	}
	return flags.String(name)
}

func (c *command) count(flags *cli.Context, name string) int {
	n, err := strconv.Atoi(flags.String(name))
	if flags.IsSet(name) && (err != nil || n < 1) {
		c.failf("--%s takes a whole number from 1 up, not %q", name, flags.String(name))
	}
	return n
}

func (c *command) seconds(flags *cli.Context, name string) time.Duration {
	const limit = 1e9
	s, err := strconv.ParseFloat(flags.String(name), 64)
	if flags.IsSet(name) && (err != nil || math.IsNaN(s) || s < 0 || s > limit) {
		c.failf("--%s takes a number of seconds, not %q", name, flags.String(name))
	}
	return time.Duration(math.Ceil(s * float64(time.Second)))
}

func (c *command) choice(flags *cli.Context, name string, choices ...string) string {
	value := strings.ToLower(flags.String(name))
	if flags.IsSet(name) && !slices.Contains(choices, value) {
		c.failf("--%s takes %s, not %q", name, strings.Join(choices, " or "), flags.String(name))
	}
	return value
}

// linePrefix returns nil if lines get none.
func linePrefix(timestamp, tag, label bool) func(rank int, stream string) string {
	if !timestamp && !tag && !label {
		return nil
	}
	return func(rank int, stream string) (prefix string) {
		if timestamp {
			prefix = time.Now().Format("[2006-01-02T15:04:05.000Z07:00] ")
		}
		if tag {
			return prefix + "[1," + strconv.Itoa(rank) + "]<" + stream + ">: "
		} else if label {
			return prefix + "[" + strconv.Itoa(rank) + "] "
		}
		return prefix
	}
}
