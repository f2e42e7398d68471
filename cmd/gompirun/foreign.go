package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"
)

// synonyms are other launchers' spellings of gompirun's flags. One that ends in = takes the value that follows.
var synonyms = map[string]string{
	"bynode": "map-by=node", "byslot": "map-by=slot", "bycore": "map-by=core", "bysocket": "map-by=socket",
	"bind-to-core": "bind-to=core", "bind-to-socket": "bind-to=socket", "bind-to-none": "bind-to=none", "binding": "bind-to=",
	"ppr": "map-by=ppr:", "rr": "ppn=1", "perhost": "ppn=", "grr": "ppn=",
	"machine": "hostfile=", "machines": "hostfile=", "machinelist": "hostfile=", "hostlist": "host=",
	"default-hostfile": "mca=prte_default_hostfile=", "pmixmca": "mca=", "gomca": "mca=",
	"bootstrap-exec": "ssh=", "skip-launch-node": "nolocal", "print-rank-map": "display-map", "do-not-launch": "dry-run",
	"display-devel-map": "display-map", "display-allocation": "display-map", "output-directory": "output-filename=",
}

// listed are the items of Open MPI 5's --display and --output that are flags of gompirun.
var listed = map[string]map[string]string{
	"display": {"map": "display-map", "map-devel": "display-map", "allocation": "display-map", "alloc": "display-map", "bind": "report-bindings", "bindings": "report-bindings"},
	"output":  {"tag": "tag-output", "timestamp": "timestamp-output", "merge-stderr-to-stdout": "merge-stderr-to-stdout"},
}

// A foreignFlag belongs to another launcher, and has no equal in gompirun.
type foreignFlag struct {
	names, tool, advice string
	// A harmless flag changes nothing that gompirun does, and gets a warning. It has this many values.
	harmless bool
	values   int
}

const (
	openMPI = "Open MPI's mpirun"
	hydra   = "MPICH's mpiexec"
	intel   = "Intel MPI's mpiexec"
	cray    = "Cray's mpiexec and aprun"
	srun    = "srun"

	redirect = "--output-filename DIR writes DIR/rank.N/stdout and stderr"
)

var foreignFlags = []foreignFlag{
	{"prefix", openMPI, "gompirun copies itself to the hosts, and -x PATH -x LD_LIBRARY_PATH pass on your paths", true, 1},
	{"noprefix enable-mpirun-prefix-by-default", openMPI, "gompirun copies itself to the hosts", true, 0},
	{"hetero-nodes", openMPI, "each host's own topology is always used", true, 0},
	{"q quiet v verbose debug-daemons leave-session-attached show-progress", openMPI, "--display-map, --report-bindings and --show-lanes say more", true, 0},
	{"report-state-on-timeout get-stack-traces", openMPI, "--timeout always reports what the ranks were doing", true, 0},
	{"disable-x enable-auto-cleanup disable-hostname-propagation enable-hostname-propagation", hydra, "gompirun needs no such choice", true, 0},
	{"print-all-exitcodes", hydra, "gompirun names the rank that failed first, and its code", true, 0},
	{"demux topolib", hydra, "gompirun needs no such choice", true, 1},
	{"rmk", hydra, "the scheduler is known by its variables", true, 1},
	{"ordered-output", intel, "lines of different ranks never mix", true, 0},
	{"no-vni no-transfer line-buffer", cray, "gompirun needs no such choice", true, 0},

	{names: "tune am amca", tool: openMPI, advice: "give the file's parameters with --mca and -x"},
	{names: "with-ft enable-recovery continuous max-restarts", tool: openMPI, advice: "--keep-going lets the job outlive a rank"},
	{names: "runtime-options rtos", tool: openMPI, advice: "see --dry-run, --timeout and --keep-going"},
	{names: "path", tool: openMPI, advice: "give the program's path, or set -x PATH=..."},
	{names: "preload-files", tool: openMPI, advice: "gompirun copies only programs, with --preload-binary"},
	{names: "tmpdir", tool: openMPI, advice: "gompirun's files go under each host's TMPDIR"},
	{names: "xterm tv stop-on-exec stop-in-init stop-in-app", tool: openMPI, advice: "--debug RANK runs a rank under delve or gdb"},
	{names: "slot-list", tool: openMPI, advice: "use --cpu-set LIST or --rankfile FILE"},
	{names: "loadbalance", tool: openMPI, advice: "--map-by node --rank-by slot gives the hosts equal blocks of ranks"},
	{names: "xml xml-file", tool: openMPI, advice: "output is plain; --tag-output marks each line's rank"},
	{names: "display-topo", tool: openMPI, advice: "--report-bindings shows each rank's packages and cores"},
	{names: "stream-buffering", tool: openMPI, advice: "run the program under stdbuf"},
	{names: "launch-agent dvm ompi-server report-uri report-pid", tool: openMPI, advice: "gompirun starts its own agents, and gompi status lists the jobs"},
	{names: "disable-auto-cleanup", tool: hydra, advice: "--keep-going lets the job outlive a rank"},
	{names: "outfile-pattern errfile-pattern outfile errfile output-from", tool: hydra, advice: redirect},
	{names: "prepend-pattern", tool: hydra, advice: "use -l, --tag-output or --timestamp-output"},
	{names: "membind", tool: hydra, advice: "bind the ranks with --bind-to numa, or run the program under numactl"},
	{names: "gpus-per-proc g", tool: hydra, advice: "ranks see all their host's GPUs; a wrapper can set CUDA_VISIBLE_DEVICES from MPI_LOCALRANKID"},
	{names: "rankmap order-nodes", tool: hydra, advice: "list a host for each rank in a hostfile, and add --map-by seq"},
	{names: "enable-x", tool: hydra, advice: "use --ssh 'ssh -X'"},
	{names: "localhost", tool: hydra, advice: "hosts never dial gompirun; --iface chooses the ranks' interfaces"},
	{names: "pmi-port usize nameserver", tool: hydra, advice: "leave it out"},
	{names: "gwdir", tool: intel, advice: "give each program --wdir DIR"},
	{names: "r rsh", tool: intel, advice: "use --ssh COMMAND"},
	{names: "check_mpi check-mpi", tool: intel, advice: "--check looks for mistakes in the calls"},
	{names: "aps mps gtool gtoolfile", tool: intel, advice: "see --profile, --trace FILE and --cpuprofile FILE"},
	{names: "gdb gdba", tool: intel, advice: "--debug RANK runs a rank under delve or gdb"},
	{names: "genvexcl envexcl", tool: intel, advice: "name the variables to pass with -genvlist"},
	{names: "IB IBV ib ibv PSM psm PSM2 psm2 OFI ofi DAPL dapl RDMA rdma TCP tcp mxm MXM pami gpu", tool: "Intel's or IBM's mpirun", advice: "gompi chooses the network itself, and --lanes LIST restricts it"},
	{names: "cpu_bind cc", tool: "srun and of Cray's aprun", advice: "use --bind-to core, --map-by slot:PE=N for N cores each, or --bind-to user:0+1,2+3 for a list"},
	{names: "mem-bind mem_bind", tool: "srun and of " + cray, advice: "bind the ranks with --bind-to numa, or run the program under numactl"},
	{names: "label", tool: "srun and of " + cray, advice: "use -l"},
	{names: "ntasks", tool: srun, advice: "use -np N"},
	{names: "ntasks-per-node tasks-per-node", tool: srun, advice: "use -N N, which here counts the ranks of each host"},
	{names: "ntasks-per-socket", tool: srun, advice: "use --map-by ppr:N:socket"},
	{names: "cpus-per-task", tool: srun, advice: "--map-by slot:PE=N gives each rank N cores"},
	{names: "nodes nodelist w", tool: srun, advice: "gompirun uses the allocation's hosts, and -H LIST chooses among them"},
	{names: "distribution m", tool: srun, advice: "--map-by slot is block, and --map-by node is cyclic"},
	{names: "gres gpus gpus-per-task gpus-per-node gpu-bind mem mem-per-cpu time partition p exclusive hint", tool: srun, advice: "give it to sbatch or salloc"},
	{names: "mpi kill-on-bad-exit unbuffered", tool: srun, advice: "leave it out"},
	{names: "export", tool: srun, advice: "use -x NAME or -genvall"},
	{names: "stdout stderr std stdout-proc stderr-proc std-proc of oferr of-proc ofout", tool: "Fujitsu's mpiexec", advice: redirect},
	{names: "vcoordfile", tool: "Fujitsu's mpiexec", advice: "use --hostfile FILE or --rankfile FILE"},
	{names: "nproc_per_node nproc-per-node", tool: "torchrun", advice: "use -N N"},
}

// joinedCount matches -n4 and its like.
var joinedCount = regexp.MustCompile(`^(np|n|N|c|ppn)(\d+)$`)

// translate rewrites the first of args, which is no flag of gompirun's, into flags that are.
func translate(args []string, known []cli.Flag) (rewritten []string, warning string, err error) {
	typed, value, hasValue := strings.Cut(args[0], "=")
	name, rest := strings.TrimPrefix(typed[1:], "-"), args[1:]
	synonym, isSynonym := synonyms[name]
	foreign := slices.IndexFunc(foreignFlags, func(f foreignFlag) bool { return slices.Contains(strings.Fields(f.names), name) })
	needsValue := strings.HasSuffix(synonym, "=") || strings.HasSuffix(synonym, ":") || listed[name] != nil ||
		foreign >= 0 && foreignFlags[foreign].values > 0
	switch {
	case needsValue && !hasValue && len(rest) == 0:
		return nil, "", fmt.Errorf("%s needs a value", typed)
	case needsValue && !hasValue:
		value, rest = rest[0], rest[1:]
	case isSynonym && !needsValue && hasValue:
		return nil, "", fmt.Errorf("%s takes no value", typed)
	}
	switch count := joinedCount.FindStringSubmatch(name); {
	case isSynonym:
		return slices.Insert(slices.Clone(rest), 0, "--"+synonym+value), "", nil
	case count != nil && !hasValue:
		return slices.Insert(slices.Clone(rest), 0, "--"+count[1]+"="+count[2]), "", nil
	case listed[name] != nil:
		for item := range strings.SplitSeq(strings.ToLower(value), ",") {
			if listed[name][item] == "" {
				return nil, "", fmt.Errorf("%s %q has no equal here; see --display-map, --report-bindings, --tag-output and --output-filename", typed, item)
			}
			rewritten = append(rewritten, "--"+listed[name][item])
		}
		return append(rewritten, rest...), "", nil
	case foreign < 0:
		return nil, "", fmt.Errorf("unknown flag %s; %s", typed, suggest(name, known))
	}
	f := foreignFlags[foreign]
	if f.harmless {
		return rest, fmt.Sprintf("ignoring %s, a flag of %s: %s", typed, f.tool, f.advice), nil
	}
	return nil, "", fmt.Errorf("%s is a flag of %s, not of gompirun: %s", typed, f.tool, f.advice)
}

// suggest names the flag that an unknown one begins or nearly is. A resemblance by chance would mislead.
func suggest(name string, known []cli.Flag) string {
	name = strings.ToLower(strings.ReplaceAll(name, "_", "-"))
	hint, least := "see gompirun --help", min(len(name)/4, 2)+1
	for _, flag := range known {
		for _, each := range flag.Names() {
			distance := smetrics.WagnerFischer(name, each, 1, 1, 1)
			if len(name) >= 4 && strings.HasPrefix(each, name) {
				distance = min(distance, 1)
			}
			if distance < least && len(each) > 1 {
				hint, least = "did you mean --"+each+"?", distance
			}
		}
	}
	return hint
}
