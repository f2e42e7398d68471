package srun

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// srun reads its options from the job's variables too. These lists hold
// prefixes of the names that it must not see.
var (
	// shapeVariables describe the job's own tasks. With them the step's one task for
	// each node would get only one task's share of the node, or could not be placed.
	shapeVariables = []string{
		"SLURM_NTASKS", "SLURM_NPROCS", "SLURM_TASKS_PER_NODE", "SLURM_CPUS_PER_", "SRUN_CPUS_PER_TASK", "SLURM_MEM_PER_",
		"SLURM_GPUS_PER_", "SLURM_GPUS=", "SLURM_GPUS_HET_GROUP_", "SLURM_GPU_BIND", "SLURM_GRES", "SLURM_STEP_GRES", "SLURM_TRES_",
		"SLURM_NSOCKETS_PER_NODE", "SLURM_NCORES_PER_SOCKET", "SLURM_HINT", "SLURM_EXACT", "SLURM_EXCLUSIVE", "SLURM_OVERCOMMIT",
		"SLURM_DISTRIBUTION", "SLURM_DIST_PLANESIZE", "SLURM_HOSTFILE", "SLURM_ARBITRARY_NODELIST",
		"SLURM_BCAST", "SLURM_SRUN_MULTI", "SLURM_LABELIO", "SLURM_UNBUFFEREDIO", "SLURM_DEBUG",
		"SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_STDERRMODE", "SRUN_INPUT", "SRUN_OUTPUT", "SRUN_ERROR",
	}
	// localVariables describe the node or the task that the caller is in, and would be
	// wrong anywhere else.
	localVariables = []string{"SLURM_TOPOLOGY_ADDR", "SLURMD_NODENAME", "SLURM_NODEID", "SLURM_CPUS_ON_NODE", "SLURM_GPUS_ON_NODE",
		"SLURM_CPU_BIND", "SLURM_MEM_BIND", "SLURM_PTY_", "GOMPI_RACK="}
)

var shellName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func hasPrefix(entry string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
}

// IsLocal reports whether a NAME=value entry describes only the node where it was set.
func IsLocal(entry string) bool { return hasPrefix(entry, localVariables) }

// environment returns the entries that srun may see.
func environment(environ []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool { return hasPrefix(entry, shapeVariables) || IsLocal(entry) })
}

// Withheld returns the entries that a step in a component does not inherit, but
// that the programs in it should have. In a heterogeneous job the plain names get
// that component's values.
func Withheld(environ []string, component int) []string {
	var plain, own []string
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		stem, suffixed := strings.CutSuffix(name, fmt.Sprint("_HET_GROUP_", component))
		switch {
		case !shellName.MatchString(name): // such as bash's functions, which the task's sh may drop
			plain = append(plain, entry)
		case !hasPrefix(entry, shapeVariables):
		case suffixed:
			own = append(own, entry, stem+"="+value)
		case component <= 0 || strings.Contains(name, "_HET_GROUP_"): // the plain names are the first component's
			plain = append(plain, entry)
		}
	}
	return append(plain, own...)
}

// countsGPUs reports whether the job, or a component of it, has asked for GPUs for each
// task or in all, rather than for each node.
func countsGPUs(getenv func(string) string, component int) bool {
	suffix := ""
	if component >= 0 {
		suffix = fmt.Sprint("_HET_GROUP_", component)
	}
	for _, name := range []string{"SLURM_GPUS", "SLURM_GPUS_PER_TASK", "SLURM_NTASKS_PER_GPU"} {
		if value := getenv(name + suffix); value != "" && value != "0" && !strings.HasSuffix(value, ":0") {
			return true
		}
	}
	return strings.Contains(getenv("SLURM_TRES_PER_TASK"+suffix), "gpu")
}
