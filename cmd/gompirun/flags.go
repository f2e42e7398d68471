package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"
)

const (
	perProgram    = "For one program"
	placement     = "Hosts and placement"
	remote        = "Reaching hosts"
	streams       = "Input and output"
	lifetime      = "Ending the job"
	diagnosis     = "Diagnosis"
	building      = "Building Go programs"
	lanes         = "Communication"
	about         = "About gompirun"
	compatibility = "From mpirun and mpiexec"
)

// flags lists gompirun's flags. Values are strings, so that each is checked
// with a message of its own. Backquotes in a usage mark the value's name, which
// is left out of the text if it comes first.
func flags() []cli.Flag {
	value := func(category, usage string, names ...string) cli.Flag {
		return &cli.StringFlag{Category: category, Name: names[0], Aliases: names[1:], Usage: usage}
	}
	list := func(category, usage string, names ...string) cli.Flag {
		return &cli.StringSliceFlag{Category: category, Name: names[0], Aliases: names[1:], Usage: usage, KeepSpace: true}
	}
	toggle := func(category, usage string, names ...string) cli.Flag {
		return &cli.BoolFlag{Category: category, Name: names[0], Aliases: names[1:], Usage: usage, DisableDefaultText: true}
	}
	return []cli.Flag{
		value(perProgram, "start `N` ranks (default: one for each slot)", "np", "n", "c"),
		value(perProgram, "run in `DIR`", "wdir", "wd"),
		list(perProgram, "`NAME VALUE` set a variable for this program", "env"),
		list(perProgram, "pass on the variables in `LIST` to this program", "envlist"),
		toggle(perProgram, "pass on all variables to this program", "envall"),
		list(perProgram, "`NAME[=VALUE]` set or pass on a variable; before the first program, for all", "x"),
		list(perProgram, "run on `HOSTS`, as in a:2,b; before the first program, the default for all", "host", "H", "hosts"),

		value(placement, "read hosts from `FILE`", "hostfile", "machinefile", "f"),
		value(placement, "put `N` ranks on each host", "npernode", "N"),
		value(placement, "give `N` ranks to each host in turn", "ppn"),
		toggle(placement, "put one rank on each host", "pernode"),
		value(placement, "put `N` ranks on each package", "npersocket"),
		value(placement, "`POLICY[:PE=N]` slot (the default), node, seq, OBJECT or ppr:N:OBJECT; PE gives each rank N cores", "map-by"),
		value(placement, "`OBJECT|none` bind each rank to a hwthread, core, l3cache, numa or package", "bind-to"),
		value(placement, "`depth|list:0-3:4-7|OBJECT|none` bind as Cray's mpiexec does", "cpu-bind"),
		value(placement, "with --cpu-bind depth, give each rank `N` CPUs", "depth", "d"),
		value(placement, "`slot|node|fill|span` number the ranks in this order", "rank-by"),
		value(placement, "give each rank `N` cores", "cpus-per-proc", "cpus-per-rank"),
		value(placement, "use only the cores in `LIST`, as in 0-3,8", "cpu-set", "cpu-list"),
		toggle(placement, "count hardware threads instead of cores", "use-hwthread-cpus"),
		value(placement, "read each rank's host and cores from `FILE`", "rankfile", "rf"),
		toggle(placement, "run no rank on this host", "nolocal"),
		toggle(placement, "refuse more ranks than slots", "nooversubscribe"),
		toggle(placement, "print what each rank is bound to", "report-bindings"),
		value(placement, "split one host's ranks into `N` nodes that share no memory", "virtual-nodes"),
		value(placement, "start an in-network reducer on each of `HOSTS`", "reducers"),
		toggle(placement, "print where the ranks run", "display-map"),
		toggle(placement, "print where the ranks would run, and start nothing", "dry-run"),

		value(remote, "reach hosts with `COMMAND` (default: ssh, or in an allocation the scheduler's own)", "ssh", "launcher-exec"),
		value(remote, "keep trying to reach a host for `SECONDS` (default: 25)", "connect-timeout"),
		value(remote, "count a host as lost when it has been silent for `SECONDS` (default: 20)", "failure-timeout"),
		toggle(remote, "protect all that crosses between hosts with TLS 1.3", "encrypt"),
		toggle(remote, "copy the programs to the other hosts", "preload-binary", "s"),

		value(streams, "`RANK|none` who reads standard input (default: 0)", "stdin"),
		toggle(streams, "begin each line with [1,RANK]<stdout>:", "tag-output"),
		toggle(streams, "begin each line with [RANK]", "prepend-rank", "l"),
		toggle(streams, "begin each line with the time", "timestamp-output"),
		toggle(streams, "send standard error to standard output", "merge-stderr-to-stdout"),
		value(streams, "also write output to `DIR`/rank.N/stdout and stderr", "output-filename"),

		value(lifetime, "end the job with code 110 after `SECONDS`", "timeout"),
		toggle(lifetime, "go on when a rank dies or a host is lost", "keep-going"),
		value(lifetime, "keep `HOSTS` ready for the ranks that Respawn replaces after their host is lost", "spare-hosts"),
		value(lifetime, "let Respawn replace at most `N` ranks in all (default: no limit)", "max-respawns"),
		toggle(lifetime, "let the ranks' children outlive the job if they have a session of their own", "keep-detached"),
		value(lifetime, "give ranks `SECONDS` to handle a signal that ends the job (default: 1.5)", "kill-after"),

		value(diagnosis, "`report|abort` when all ranks wait for each other, report (the default) or also end the job", "on-deadlock"),
		value(diagnosis, "report a suspected stall when ranks have waited `SECONDS` with no data moving (default: 60; 0 is never)", "stall-after"),
		toggle(diagnosis, "look for mistakes in the program's calls", "check"),
		value(diagnosis, "write a timeline for Perfetto to `FILE`", "trace"),
		toggle(diagnosis, "print at the end where the time went", "profile"),
		value(diagnosis, "save that profile in full as JSON, for gompi report, to `FILE`", "profile-file"),
		value(diagnosis, "write one CPU profile of all ranks, for go tool pprof, to `FILE`", "cpuprofile"),
		value(diagnosis, "write one memory profile of all ranks to `FILE`", "memprofile"),
		value(diagnosis, "run `RANK` on this terminal under delve, or under gdb if it is not Go", "debug"),

		toggle(building, "build with the race detector", "race"),
		toggle(building, "build for coverage, and gather the data in $GOCOVERDIR (default: covdata)", "cover"),
		list(building, "as --cover, for the packages that match `PATTERNS`", "coverpkg"),
		list(building, "pass the build tags in `LIST` to go build", "tags"),
		list(building, "pass `FLAGS` to the compiler, as go build does", "gcflags"),
		list(building, "pass `FLAGS` to the linker, as go build does", "ldflags"),

		value(lanes, "`LIST` use only these of shm, tcp, rdma, verbs and cuda", "lanes"),
		toggle(lanes, "run programs that were built for MPICH on gompi", "replace-mpi"),
		value(lanes, "`LIST` use only the interfaces with these names or CIDRs", "iface"),
		value(lanes, "listen only on ports `LOW-HIGH`", "port-range"),
		toggle(lanes, "print what each pair of ranks chose, and why", "show-lanes"),
		toggle(lanes, "make the floating-point sums of collectives exact, and round them once", "reproducible"),

		list(compatibility, "`NAME VALUE` set a variable for all programs", "genv"),
		list(compatibility, "pass on the variables in `LIST` to all programs", "genvlist"),
		toggle(compatibility, "pass on all variables to all programs", "genvall"),
		toggle(compatibility, "accepted; other hosts get only the variables that you name", "genvnone", "envnone"),
		value(compatibility, "read the programs and their flags from `FILE`, one a line", "app", "configfile"),
		list(compatibility, "`KEY VALUE` translate a parameter of Open MPI's", "mca", "gmca", "prtemca", "omca"),
		value(compatibility, "`ssh|slurm|pbs|lsf|sge|fork` how to reach hosts", "launcher", "bootstrap"),
		toggle(compatibility, "accepted; always allowed", "oversubscribe"),
		toggle(compatibility, "accepted; always allowed", "allow-run-as-root"),

		toggle(about, "print this help", "help", "h"),
		toggle(about, "print the version", "version", "V"),
	}
}

const synopsis = `Usage: gompirun [flags] PROGRAM [ARGS] [: [flags] PROGRAM [ARGS]]...

Start a parallel job. PROGRAM is an executable, a Go package folder or a .go file.
Flags take one dash or two.
`

func printHelp(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, synopsis)
	category := ""
	for _, each := range flags() {
		flag := each.(describedFlag)
		if flag.GetCategory() != category {
			category = flag.GetCategory()
			fmt.Fprintf(w, "\n%s:\n", category)
		}
		var names []string
		for _, name := range flag.Names() {
			names = append(names, "--"[:min(len(name), 2)]+name)
		}
		parts := append(strings.Split(flag.GetUsage(), "`"), "")
		value := parts[1]
		if parts[0] == "" {
			parts = parts[2:]
		}
		fmt.Fprintf(w, "  %s %s\t%s\n", strings.Join(names, ", "), value, strings.TrimSpace(strings.Join(parts, "")))
	}
	return w.Flush()
}
