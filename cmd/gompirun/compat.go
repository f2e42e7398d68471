package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// mcaParams are Open MPI's MCA parameters. Those given with --mca override those
// in the environment.
type mcaParams struct {
	given  map[string]string // not taken yet
	getenv func(string) string
}

// take returns the value of a parameter and marks it as used. The names are its
// spellings in different versions of Open MPI.
func (p *mcaParams) take(names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, p.given[name])
		delete(p.given, name)
	}
	for _, name := range names {
		value = cmp.Or(value, p.getenv("OMPI_MCA_"+name), p.getenv("PRTE_MCA_"+name))
	}
	return value
}

// applyCompatOptions translates options meant for Open MPI's mpirun or Hydra's
// mpiexec: --mca, and the variables that Kubeflow's MPI operator sets.
// gompirun's own flags win.
func (c *command) applyCompatOptions(flags *cli.Context) {
	mca := &mcaParams{given: map[string]string{}, getenv: c.getenv}
	for _, entry := range flags.StringSlice("mca") {
		key, value, _ := strings.Cut(entry, "=")
		mca.given[key] = value
	}
	hostfile := cmp.Or(mca.take("orte_default_hostfile", "prte_default_hostfile"), c.getenv("HYDRA_HOST_FILE"), c.getenv("I_MPI_HYDRA_HOST_FILE"))
	if c.job.Hostfile == "" && c.job.Hosts == "" {
		c.job.Hostfile = hostfile
	}
	c.applySSHOptions(flags, mca)
	c.applyBTLOptions(mca)
	c.readPlacement(flags, mca)
	names := strings.FieldsFunc(mca.take("mca_base_env_list"), func(r rune) bool { return r == ';' })
	c.env = append(c.env, c.exports("--mca mca_base_env_list", names)...)
	if len(mca.given) > 0 {
		c.warnings = append(c.warnings, "ignoring --mca keys that mean nothing to gompi: "+strings.Join(slices.Sorted(maps.Keys(mca.given)), ", "))
	}
}

// schedulers are the values of --launcher that name one, and a variable of its allocations.
var schedulers = map[string]struct{ name, variable string }{
	"slurm": {"a Slurm", "SLURM_JOB_ID"}, "pbs": {"a PBS", "PBS_NODEFILE"}, "pbsdsh": {"a PBS", "PBS_NODEFILE"},
	"lsf": {"an LSF", "LSB_JOBID"}, "sge": {"a Grid Engine", "PE_HOSTFILE"},
}

func (c *command) inAllocation() bool {
	for _, scheduler := range schedulers {
		if c.getenv(scheduler.variable) != "" {
			return true
		}
	}
	return false
}

func (c *command) applySSHOptions(flags *cli.Context, mca *mcaParams) {
	// Open MPI's value lists alternatives, as in "ssh : rsh".
	agent, _, _ := strings.Cut(mca.take("plm_rsh_agent", "plm_ssh_agent", "orte_rsh_agent"), " : ")
	agent = cmp.Or(c.text(flags, "ssh"), agent, c.getenv("HYDRA_LAUNCHER_EXEC"))
	options := mca.take("plm_rsh_args", "plm_ssh_args")
	how := c.choice(flags, "launcher", "ssh", "slurm", "pbs", "pbsdsh", "lsf", "sge", "fork")
	c.job.Fork = how == "fork"
	inSlurm := c.getenv("SLURM_JOB_ID") != ""
	scheduler, byScheduler := schedulers[how]
	if byScheduler && c.getenv(scheduler.variable) == "" {
		c.failf("--launcher %s needs %s allocation, and %s is not set", how, scheduler.name, scheduler.variable)
	}
	// Inside an allocation, Slurm sets Hydra's variables to options for srun, which
	// must not reach ssh.
	if !inSlurm {
		options = cmp.Or(options, c.getenv("HYDRA_LAUNCHER_EXTRA_ARGS"), c.getenv("HYDRA_LAUNCH_EXTRA_ARGS"), c.getenv("I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS"))
	}
	if byScheduler || how == "" && agent == "" && (inSlurm || options == "" && c.inAllocation()) {
		return // the scheduler's own command
	}
	words, err := splitWords(cmp.Or(strings.TrimSpace(agent), "ssh") + " " + options)
	if err != nil {
		c.failf("the ssh command: %w", err)
	}
	c.job.SSH = words
}

func (c *command) applyBTLOptions(mca *mcaParams) {
	// In the environment, gompi's own setting wins over Open MPI's.
	take := func(key, own string) string {
		if _, given := mca.given[key]; !given && c.getenv(own) != "" {
			return ""
		}
		return mca.take(key)
	}
	if btl := take("btl", "GOMPI_LANES"); btl != "" {
		// Scripts that choose UCX or libfabric shut the other transports off, and still expect shared memory and a network.
		pml := cmp.Or(mca.given["pml"], c.getenv("OMPI_MCA_pml"))
		if pml == "ucx" || pml == "cm" {
			c.warnings = append(c.warnings, fmt.Sprintf("ignoring --mca btl %s, which carries no messages under pml %s; --lanes restricts gompi's", btl, pml))
		} else if lanes := lanesOf(btl); len(lanes) > 0 {
			c.set("--mca btl", "GOMPI_LANES", strings.Join(lanes, ","))
			if slices.Contains(lanes, "rdma") && !slices.Contains(lanes, "tcp") {
				c.warnings = append(c.warnings, fmt.Sprintf("--mca btl %s leaves only emulated RDMA between hosts; leave it out to use InfiniBand or RoCE", btl))
			}
		} else {
			c.warnings = append(c.warnings, fmt.Sprintf("ignoring --mca btl %s, which leaves no lane between ranks", btl))
		}
	}
	include, exclude := take("btl_tcp_if_include", "GOMPI_IFACE"), take("btl_tcp_if_exclude", "GOMPI_IFACE")
	switch {
	case include != "":
		c.set("--mca btl_tcp_if_include", "GOMPI_IFACE", include)
	case exclude != "":
		c.set("--mca btl_tcp_if_exclude", "GOMPI_IFACE", "^"+exclude)
	}
}

// lanesOf translates a list of Open MPI's transports, which ^ negates.
func lanesOf(btl string) (lanes []string) {
	list, negated := strings.CutPrefix(btl, "^")
	names := strings.Split(strings.ReplaceAll(list, " ", ""), ",")
	for _, lane := range [][]string{{"shm", "sm", "vader", "smcuda"}, {"tcp", "tcp"}, {"rdma", "openib", "uct", "ofi"}} {
		named := slices.ContainsFunc(lane[1:], func(name string) bool {
			// Leaving out smcuda leaves Open MPI's other shared memory in use.
			return slices.Contains(names, name) && (!negated || name != "smcuda")
		})
		if named != negated {
			lanes = append(lanes, lane[0])
		}
	}
	return lanes
}

// splitWords splits at spaces outside quotes. It expands nothing.
func splitWords(text string) (words []string, err error) {
	var word []byte
	var quote byte
	inWord := false
	for _, b := range []byte(text + " ") {
		switch {
		case quote != 0 && b == quote:
			quote = 0
		case quote == 0 && (b == '"' || b == '\''):
			quote, inWord = b, true
		case quote != 0 || b != ' ' && b != '\t' && b != '\n':
			word, inWord = append(word, b), true
		case inWord:
			words, word, inWord = append(words, string(word)), nil, false
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	return words, nil
}
