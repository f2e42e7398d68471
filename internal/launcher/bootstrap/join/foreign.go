package join

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Launchers tell a task of its job by these variables. The innermost launcher's come first,
// since the daemons of mpirun may themselves be tasks of srun.
var (
	sizeVariables = []string{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "MPIRUN_NPROCS", "JSM_NAMESPACE_SIZE",
		"FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS"}
	// rankVariables are set also by launchers that do not give the size: Cray's PALS and ALPS, and IBM's POE.
	rankVariables = []string{"PALS_RANKID", "ALPS_APP_PE", "MP_CHILD", "PMI_RANK", "PMIX_RANK"}
)

// firstSet returns the first of the variables that is set, and its value.
func firstSet(getenv func(string) string, names []string) (name, value string) {
	for _, name := range names {
		if value := getenv(name); value != "" {
			return name, value
		}
	}
	return "", ""
}

// launchedSize returns the variable that gives the size of this process's job, and its value.
func launchedSize(getenv func(string) string) (name, size string) {
	name, size = firstSet(getenv, sizeVariables)
	rankName, _ := firstSet(getenv, rankVariables)
	slurmsOwn := rankName == "PMIX_RANK" && strings.HasPrefix(getenv("PMIX_NAMESPACE"), "slurm.")
	if name == "SLURM_STEP_NUM_TASKS" && rankName != "" && !slurmsOwn {
		return "", "" // the step only holds another launcher
	}
	return name, size
}

// startedAlone reports whether the launcher says that this process is its only task.
func startedAlone(getenv func(string) string) bool {
	_, size := launchedSize(getenv)
	n, err := strconv.Atoi(size)
	return err == nil && n == 1
}

// refuseForeign is for a process that has no way to join a job. It returns an error if a launcher
// has started it, and may have started others with it.
func refuseForeign(getenv func(string) string) error {
	sizeName, size := launchedSize(getenv)
	rankName, rank := firstSet(getenv, rankVariables)
	switch {
	case startedAlone(getenv), sizeName == "" && rankName == "":
		return nil
	case sizeName == "SLURM_STEP_NUM_TASKS":
		return fmt.Errorf("srun started %s tasks that cannot find each other: add --mpi=pmi2 or --mpi=pmix to srun", size)
	}
	return fmt.Errorf("%s=%s says that a launcher has started this process as a rank, but it offers neither PMI_FD nor PMIx: "+
		"start the job with gompirun, or have that launcher use PMIx (for Cray's PALS, PALS_PMI=pmix); to run alone, set %s=1",
		cmp.Or(sizeName, rankName), cmp.Or(size, rank), joinedVariable)
}
