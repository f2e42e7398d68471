package main

import (
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/launcher"
)

// parseLine takes leading NAME=value words as the environment, and · as a space.
func parseLine(line string) (*command, error) {
	args, env := strings.Fields(line), []string{}
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "·", " ")
	}
	for len(args) > 0 && args[0][0] != '-' && strings.Contains(args[0], "=") {
		env, args = append(env, args[0]), args[1:]
	}
	return parse(args, env, io.Discard)
}

func TestSpellings(t *testing.T) {
	type job = launcher.Job
	type programs = []launcher.Program
	app := []string{"app"}
	withEnv := func(env ...string) programs { return programs{{Args: app, Env: env}} }
	for line, want := range map[string]job{
		"-n 2 app -n 3 --help -- x": {Programs: programs{{Args: []string{"app", "-n", "3", "--help", "--", "x"}, Ranks: 2}}},
		"--np=2 -- -app":            {Programs: programs{{Args: []string{"-app"}, Ranks: 2}}},
		"V=1 -x V -genv G a=b -env E ·1,2· -np 1 a : -H h -wdir /d -x L= -timeout 0.5 -n 2 b": {Timeout: time.Second / 2, Programs: programs{
			{Args: []string{"a"}, Ranks: 1, Env: []string{"G=a=b", "V=1", "E= 1,2 "}},
			{Args: []string{"b"}, Ranks: 2, Env: []string{"G=a=b", "V=1", "L="}, Dir: "/d", Hosts: "h"},
		}},
		"-H a:2 -hosts b,c -ppn 2 app":                           {Hosts: "a:2,b,c", PerNode: 2, WrapHosts: true},
		"-machinefile f -N 3 -map-by node -bind-to core -s app":  {Hostfile: "f", PerNode: 3, MapBy: "node", BindTo: "core", Preload: true},
		"--oversubscribe --allow-run-as-root --bind-to none app": {BindTo: "none"},
		"--reproducible app":                                     {Programs: withEnv("GOMPI_REPRODUCIBLE=1")},
		"--lanes shm,tcp --iface eth0 --port-range 5-9 --show-lanes app": {
			Programs: withEnv("GOMPI_LANES=shm,tcp", "GOMPI_IFACE=eth0", "GOMPI_PORT_RANGE=5-9", "GOMPI_SHOW_LANES=1")},
		"--mca btl self,vader -mca btl_tcp_if_include eth1 app":   {Programs: withEnv("GOMPI_LANES=shm", "GOMPI_IFACE=eth1")},
		"-mca btl ^openib -mca btl_tcp_if_exclude lo,docker0 app": {Programs: withEnv("GOMPI_LANES=shm,tcp", "GOMPI_IFACE=^lo,docker0")},
		"OMPI_MCA_btl=tcp,self app":                               {Programs: withEnv("GOMPI_LANES=tcp")},
		"OMPI_MCA_btl=tcp GOMPI_LANES=shm app":                    {},

		"--mca plm_rsh_agent rsh·:·ssh --mca plm_rsh_args -o·'A·b' app": {SSH: []string{"rsh", "-o", "A b"}},
		"OMPI_MCA_orte_default_hostfile=f OMPI_MCA_plm_rsh_args=-q app": {Hostfile: "f", SSH: []string{"ssh", "-q"}},
		"HYDRA_HOST_FILE=f HYDRA_LAUNCH_EXTRA_ARGS=-p·22 app":           {Hostfile: "f", SSH: []string{"ssh", "-p", "22"}},
		"HYDRA_HOST_FILE=f HYDRA_LAUNCHER_EXTRA_ARGS=-q -f g app":       {Hostfile: "g", SSH: []string{"ssh", "-q"}},
		"PBS_NODEFILE=f app":                                                             {SSH: []string{}},
		"PBS_NODEFILE=f -launcher ssh app":                                               {},
		"I_MPI_HYDRA_HOST_FILE=f app":                                                    {Hostfile: "f"},
		"SLURM_JOB_ID=1 HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher app":               {SSH: []string{}},
		"SLURM_JOB_ID=1 HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher -launcher ssh app": {},
	} {
		c, err := parseLine(line)
		if err != nil {
			t.Errorf("%s: %v", line, err)
			continue
		}
		if want.Programs == nil {
			want.Programs = withEnv()
		}
		if want.SSH == nil {
			want.SSH = []string{"ssh"}
		} else if len(want.SSH) == 0 {
			want.SSH = nil
		}
		want.Stdin = foregroundStdin{}
		if !reflect.DeepEqual(c.job, want) || len(c.warnings) > 0 {
			t.Errorf("%s: warnings %q\n got %+v\nwant %+v", line, c.warnings, c.job, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"":                        "no program",
		"-n 2":                    "no program",
		"a :":                     "no program",
		"-n 2 : a":                `no program before ":"`,
		"-n":                      "-n needs a value",
		"-n 0 a":                  `from 1 up, not "0"`,
		"-n ./a":                  "no program",
		"-n x a":                  `not "x"`,
		"--tag-out a":             "did you mean --tag-output?",
		"--timeout NaN a":         "number of seconds",
		"--timeout -1 a":          "number of seconds",
		"--stall-after -1 a":      "number of seconds",
		"--stdin all a":           "a rank or none",
		"--lanes shm,ib a":        `"ib"`,
		"--port-range 9-5 a":      "9-5",
		"--iface 10.0.0.0/99 a":   "10.0.0.0/99",
		"--wdir= a":               "empty value",
		"-genv K":                 "a name and a value",
		"-N 1 -ppn 1 a":           "not both",
		"--launcher lsf a":        "needs an LSF allocation, and LSB_JOBID is not set",
		"--launcher slurm a":      "needs a Slurm allocation",
		"--mca plm_rsh_args 'x a": "quote is not closed",
	} {
		if _, err := parseLine(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

func TestOneWarningForAllUnknownKeys(t *testing.T) {
	c, err := parseLine("--mca pml ob1 --mca coll x a : --mca pml ob1 b")
	if want := []string{"ignoring --mca keys that mean nothing to gompi: coll, pml"}; err != nil || !slices.Equal(c.warnings, want) {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestEveryFlagIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/launcher.md")
	if err != nil {
		t.Fatal(err)
	}
	text := strings.NewReplacer("`--", " -", "`", " ").Replace(string(page))
	for _, flag := range flags() {
		for _, name := range flag.Names() {
			if !strings.Contains(text, " -"+name+" ") {
				t.Errorf("docs/launcher.md lacks --%s", name)
			}
		}
	}
}
