package agent

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/launcher/internal/control"
)

// environment is a list of NAME=value.
type environment []string

func nameOf(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

func (e environment) get(name string) string {
	for _, entry := range e {
		if nameOf(entry) == name {
			return strings.TrimPrefix(entry[len(name):], "=")
		}
	}
	return ""
}

// with returns a copy in which entries replace those of the same names. Of two
// entries with one name the later counts.
func (e environment) with(entries ...string) environment {
	last := make(map[string]int, len(entries))
	for i, entry := range entries {
		last[nameOf(entry)] = i
	}
	merged := make(environment, 0, len(e)+len(entries))
	for _, entry := range e {
		if _, replaced := last[nameOf(entry)]; !replaced {
			merged = append(merged, entry)
		}
	}
	for i, entry := range entries {
		if last[nameOf(entry)] == i {
			merged = append(merged, entry)
		}
	}
	return merged
}

// appEnvironment returns the environment that all ranks of one program share.
func appEnvironment(inherited, added []string) environment {
	// The launcher may itself be a rank of another job, whose PMI variables the new
	// ranks must not see.
	return slices.DeleteFunc(environment(inherited).with(added...), func(entry string) bool {
		return slices.Contains([]string{"PMI_FD", "PMI_PORT", "PMI_ID", "PMI_JOBID", "PMI_SPAWNED"}, nameOf(entry))
	})
}

// withProcs sets GOMAXPROCS, unless the user has.
func (e environment) withProcs(procs int) environment {
	if e.get("GOMAXPROCS") != "" {
		return e
	}
	return e.with("GOMAXPROCS=" + strconv.Itoa(procs))
}

// rankEnvironment adds a rank's identity.
func rankEnvironment(env environment, start *control.Start, rank int, address string, pmiSocket int) environment {
	job := &start.Job
	localRank, localSize := 0, 0
	for peer, node := range job.Node {
		if node == job.Node[rank] {
			localSize++
			if peer < rank {
				localRank++
			}
		}
	}
	number := func(name string, value int) string { return name + "=" + strconv.Itoa(value) }
	if pmiSocket >= 0 {
		env = env.with(number("PMI_FD", pmiSocket))
	}
	return env.with(
		bootstrap.TokenVariable+"="+bootstrap.Token{Rank: job.Process(rank), Secret: job.Secret, Address: address}.Encode(),
		number("PMI_RANK", rank),
		number("PMI_SIZE", job.Size),
		number("OMPI_COMM_WORLD_RANK", rank),
		number("OMPI_COMM_WORLD_SIZE", job.Size),
		number("OMPI_COMM_WORLD_LOCAL_RANK", localRank),
		number("OMPI_COMM_WORLD_LOCAL_SIZE", localSize),
		number("MPI_LOCALRANKID", localRank),
		number("MPI_LOCALNRANKS", localSize),
		number("PMI_LOCAL_RANK", localRank),
		number("PMI_LOCAL_SIZE", localSize),
	)
}

// taskEnvironment makes Slurm's variables describe a rank, as they would had srun started
// it. They describe the agent's task otherwise, and all ranks would seem to be the node's first.
func taskEnvironment(env environment, start *control.Start) environment {
	ranks := make([]string, len(start.Ranks))
	for i, r := range start.Ranks {
		ranks[i] = strconv.Itoa(r.Rank - start.Job.First)
	}
	size := strconv.Itoa(start.Job.Size)
	env = slices.DeleteFunc(env, func(entry string) bool { return nameOf(entry) == "SLURM_STEP_TASKS_PER_NODE" })
	return env.with("SLURM_PROCID="+env.get("PMI_RANK"), "SLURM_LOCALID="+env.get("MPI_LOCALRANKID"), "SLURM_GTIDS="+strings.Join(ranks, ","),
		"SLURM_NTASKS="+size, "SLURM_NPROCS="+size, "SLURM_STEP_NUM_TASKS="+size)
}
