package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
)

// readPlacement reads the flags that map, rank and bind. Like Open MPI 5, it turns the older ones into
// parts of --map-by, whose value package launcher checks.
func (c *command) readPlacement(flags *cli.Context, mca *mcaParams) {
	job := &c.job
	job.MapBy, job.RankBy, job.BindTo = c.text(flags, "map-by"), c.text(flags, "rank-by"), c.text(flags, "bind-to")
	job.CPUSet, job.Rankfile = c.text(flags, "cpu-set"), c.text(flags, "rankfile")
	job.PerNode = c.count(flags, "npernode")
	if flags.Bool("pernode") {
		if job.PerNode > 1 {
			c.failf("--pernode contradicts %d ranks per node", job.PerNode)
		}
		job.PerNode = 1
	}
	if flags.IsSet("ppn") {
		if job.PerNode > 0 {
			c.failf("give -N or -ppn, not both")
		}
		job.PerNode, job.WrapHosts = c.count(flags, "ppn"), true
	}
	if flags.IsSet("npersocket") {
		directive, _, _ := strings.Cut(job.MapBy, ":")
		if !slices.Contains([]string{"", "socket", "package"}, strings.ToLower(directive)) {
			c.failf("--npersocket is --map-by ppr:N:socket, and contradicts --map-by %s", job.MapBy)
		}
		job.MapBy = "ppr:" + strconv.Itoa(c.count(flags, "npersocket")) + ":package" + job.MapBy[len(directive):]
	}

	mapping := mca.take("rmaps_base_mapping_policy", "rmaps_default_mapping_policy")
	if job.Rankfile == "" && job.PerNode == 0 {
		job.MapBy = cmp.Or(job.MapBy, mapping)
	}
	job.RankBy = cmp.Or(job.RankBy, mca.take("rmaps_base_ranking_policy", "rmaps_default_ranking_policy"))
	job.BindTo = cmp.Or(job.BindTo, mca.take("hwloc_base_binding_policy", "hwloc_default_binding_policy"))
	job.ReportBindings = isTrue(mca.take("hwloc_base_report_bindings")) || flags.Bool("report-bindings")
	c.readCrayBinding(flags)
	mca.take("rmaps_base_oversubscribe") // always allowed
	if isTrue(mca.take("rmaps_rank_file_physical")) {
		c.failf("rmaps_rank_file_physical is not supported: a rankfile has logical numbers, and --bind-to user:0,2 takes the kernel's")
	}

	if flags.IsSet("cpus-per-proc") {
		job.MapBy += ":PE=" + strconv.Itoa(c.count(flags, "cpus-per-proc"))
	}
	if isTrue(mca.take("hwloc_base_use_hwthreads_as_cpus")) || flags.Bool("use-hwthread-cpus") {
		job.MapBy += ":HWTCPUS"
	}
	for _, name := range []string{"nolocal", "nooversubscribe"} {
		if flags.Bool(name) {
			job.MapBy += ":" + strings.ToUpper(name)
		}
	}
}

// isTrue reads a truth value of Open MPI's or Intel MPI's.
func isTrue(text string) bool {
	return !slices.Contains([]string{"", "0", "f", "false", "n", "no", "off", "disable", "disabled"}, strings.ToLower(text))
}

// readCrayBinding turns --cpu-bind and --depth into a value of --bind-to. Like Cray's mpiexec, they count CPUs in
// the kernel's numbers.
func (c *command) readCrayBinding(flags *cli.Context) {
	depth := max(c.count(flags, "depth"), 1)
	kind, verbose := strings.CutPrefix(strings.ToLower(c.text(flags, "cpu-bind")), "verbose,")
	list, isList := strings.CutPrefix(kind, "list:")
	c.job.ReportBindings = c.job.ReportBindings || verbose
	switch {
	case kind != "" && flags.IsSet("bind-to"):
		c.failf("give --cpu-bind or --bind-to, not both")
	case kind == "depth":
		c.job.BindTo = "rr:" + strconv.Itoa(depth)
	case isList:
		c.job.BindTo = "user:" + strings.NewReplacer(",", "+", ":", ",").Replace(list)
	case kind == "none":
		c.job.BindTo = kind
	case depth > 1:
		c.failf("--depth needs --cpu-bind depth; --map-by slot:PE=%d gives each rank as many cores", depth)
	case slices.Contains([]string{"thread", "core", "numa", "socket"}, kind):
		c.job.BindTo = kind
	case kind != "":
		c.failf("--cpu-bind takes depth, list:0-3:4-7, thread, core, numa, socket or none, not %q", flags.String("cpu-bind"))
	}
}

// Other launchers take from these variables how to bind ranks, and how many to put on a host.
var (
	bindingVariables = []string{"I_MPI_PIN_DOMAIN", "I_MPI_PIN_PROCESSOR_LIST", "MV2_CPU_MAPPING", "MV2_CPU_BINDING_POLICY", "PALS_CPU_BIND"}
	countVariables   = []string{"I_MPI_PERHOST", "PALS_PPN"}
)

// warnOfPinning points out the variables by which other libraries place ranks: any that the command line sets,
// and those in the environment for which it has no flag.
func (c *command) warnOfPinning(segments []segment) {
	var names []string
	if job := &c.job; job.MapBy == "" && job.Rankfile == "" {
		if job.BindTo == "" && job.CPUSet == "" {
			names = append(names, bindingVariables...)
		}
		if job.PerNode == 0 {
			names = append(names, countVariables...)
		}
		names = slices.DeleteFunc(names, func(name string) bool { return c.getenv(name) == "" })
	}
	for _, s := range segments {
		for _, flag := range s.flags {
			kind, entry, _ := strings.Cut(flag, "=")
			name, value, hasValue := strings.Cut(entry, "=")
			places := strings.HasPrefix(name, "I_MPI_PIN") || strings.HasPrefix(name, "MV2_CPU_") || name == "I_MPI_PERHOST"
			turnsOff := name == "I_MPI_PIN" && hasValue && !isTrue(value)
			if slices.Contains([]string{"--genv", "--env", "--x"}, kind) && places && !turnsOff && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	if len(names) > 0 {
		c.warnings = append(c.warnings, "gompirun places no rank by "+strings.Join(names, ", ")+": use -ppn, --bind-to, or --map-by slot:PE=N for N cores each")
	}
}
