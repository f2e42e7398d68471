package main

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestOtherSpellingsMeanTheSame(t *testing.T) {
	for line, same := range map[string]string{
		"-n4 -perhost 2 -machine f":                               "-np 4 -ppn 2 --hostfile f",
		"--bynode --bind-to-core -rf f":                           "--map-by node --bind-to core --rankfile f",
		"-d 8 --cpu-bind depth":                                   "--bind-to rr:8",
		"--depth=2 --cpu-bind=verbose,list:0-1,8:2":               "--bind-to user:0-1+8,2 --report-bindings",
		"I_MPI_PIN_DOMAIN=core PALS_PPN=2 --cpu-bind core -ppn 2": "--bind-to core -ppn 2",
		"--pernode":    "-N 1",
		"--ppr 2:numa": "--map-by ppr:2:numa",
		"-npersocket 2 -bysocket -cpus-per-rank 3":           "--map-by ppr:2:package:PE=3",
		"--use-hwthread-cpus --map-by core -nolocal":         "--map-by core:HWTCPUS:NOLOCAL",
		"--display map,BIND --do-not-launch":                 "--display-map --report-bindings --dry-run",
		"--output-directory=d --default-hostfile f":          "--output-filename d -f f",
		"OMPI_MCA_hwloc_base_binding_policy=core -genvnone":  "--bind-to core",
		"-mca rmaps_base_mapping_policy node --rank-by slot": "--map-by node --rank-by slot",
		"A=1 B=2 C=3 -genvlist A,B":                          "-x A=1 -x B=2",
		"A=1 --mca mca_base_env_list A;B=2":                  "-x A=1 -x B=2",
		"AB=1 AC=2 B=3 -x A*":                                "-x AB=1 -x AC=2",
		"A=1 HOSTNAME=h SLURM_NODEID=0 SSH_TTY=t -genvall":   "-x A=1",
		"A=1 -genv A 2 -envall":                              "-x A=1 -x A=2",
		"-genv I_MPI_PIN off":                                "-x I_MPI_PIN=off",
		"--hostfile f --bind-to core x : --hostfile f -np 1": "--hostfile f x : --bind-to core -np 1",
	} {
		got, err := parseLine(line + " app")
		want, errSame := parseLine(same + " app")
		if err != nil || errSame != nil {
			t.Errorf("%s: %v, %v", line, err, errSame)
		} else if !reflect.DeepEqual(got.job, want.job) || got.dryRun != want.dryRun || len(got.warnings) > 0 {
			t.Errorf("%s: warnings %q\n got %+v\nwant %+v", line, got.warnings, got.job, want.job)
		}
	}
}

func TestNothingIsMisreadInSilence(t *testing.T) {
	for line, want := range map[string]string{
		"--depth=8 a":                         "--depth needs --cpu-bind depth",
		"--cpu-bind mask:0x3 a":               `not "mask:0x3"`,
		"--cpu-bind core --bind-to core a":    "not both",
		"-cc depth a":                         "-cc is a flag of srun and of Cray's aprun, not of gompirun: use --bind-to",
		"--ntasks-per-node 4 a":               "use -N N",
		"-outfile-pattern x a":                "--output-filename",
		"--hello a":                           "unknown flag --hello; see gompirun --help",
		"-zz a":                               "unknown flag -zz; see gompirun --help",
		"--bind_to core a":                    "did you mean --bind-to?",
		"--display topo a":                    `"topo" has no equal`,
		"–np 2 a":                             "typographic dash",
		"-trace -n 4 a":                       "-trace needs a value",
		"--hostfile -np 4 a":                  "--hostfile needs a value",
		"-s all a":                            "--stdin RANK",
		"-ppn 1 a : -ppn 4 b":                 "--ppn applies to the whole job",
		"--bind-to core a : --bind-to none b": "both core and none",
		"--npersocket 2 --map-by node a":      "contradicts",
		"--app f a":                           "none can be on the command line",
		"--mca rmaps_rank_file_physical 1 a":  "logical numbers",
	} {
		if _, err := parseLine(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
	for line, want := range map[string]string{
		"--prefix /opt/mpi a":                "ignoring --prefix",
		"-genv I_MPI_PIN_DOMAIN omp a":       "places no rank by I_MPI_PIN_DOMAIN",
		"-mca pml ucx -mca btl ^vader,tcp a": "carries no messages under pml ucx",
		"I_MPI_PIN_DOMAIN=omp -ppn 2 a":      "places no rank by I_MPI_PIN_DOMAIN",
		"PALS_PPN=2 --bind-to core a":        "places no rank by PALS_PPN",
		"--mca btl ^tcp a":                   "only emulated RDMA",
		"-genvlist UNSET a":                  "-genvlist UNSET: no such variable",
	} {
		c, err := parseLine(line)
		if err != nil || !strings.Contains(strings.Join(c.warnings, "\n"), want) || c.job.Programs[0].Args[0] != "a" {
			t.Errorf("%q: got %+v (%v), want the warning %q", line, c, err, want)
		}
	}
}

// A name in two tables would have only one of its meanings.
func TestEachNameHasOneMeaning(t *testing.T) {
	var names []string
	for _, flag := range flags() {
		names = append(names, flag.Names()...)
	}
	for name, synonym := range synonyms {
		if names = append(names, name); lookUp("--"+synonym, flags()) == nil {
			t.Errorf("%s stands for %s, which is no flag", name, synonym)
		}
	}
	for _, f := range foreignFlags {
		names = append(names, strings.Fields(f.names)...)
	}
	slices.Sort(names)
	for i, name := range names[1:] {
		if name == names[i] {
			t.Errorf("%s is listed twice", name)
		}
	}
}
