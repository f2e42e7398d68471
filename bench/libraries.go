package main

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// The names of gompi's own two entries. Every other library is a peer.
const (
	gompiGo = "go"
	gompiC  = "c"
)

// A library is one column of the table: a program and the way to start it.
type library struct {
	name, title string
	identity    string // how the program's "library" line must begin
	program     string
	build       buildStep
	// launcher gives the command line up to the program's name.
	launcher func(setup) []string
}

func isPeer(library string) bool { return library != gompiGo && library != gompiC }

// Why a peer cannot run.
const withoutOpenMPI, withoutMPICH = "give its prefix with -openmpi", "give its prefix with -mpich"

func selectLibraries(o options, tree checkout) ([]library, error) {
	var libs []library
	absent := map[string]string{}
	consider := func(l library, present bool, reason string) {
		if present {
			libs = append(libs, l)
		} else {
			absent[l.name] = reason
		}
	}
	openMPI, err := filepath.Abs(o.openMPI)
	if err != nil {
		return nil, err
	}
	mpich, err := filepath.Abs(o.mpich)
	if err != nil {
		return nil, err
	}
	consider(tree.goLibrary(), true, "")
	consider(tree.cLibrary(), tree.has("Makefile"), "the checkout has no Makefile")
	consider(tree.openMPI(openMPI, "ob1", "Open MPI"), o.openMPI != "", withoutOpenMPI)
	consider(tree.openMPI(openMPI, "ucx", "Open MPI, UCX"), o.openMPI != "", withoutOpenMPI)
	consider(tree.mpich(mpich), o.mpich != "", withoutMPICH)
	if o.libraryNames == "" {
		return filter(libs, func(l library) bool { return o.matrix == "" || l.name != gompiC }), nil
	}
	return namedLibraries(o.libraryNames, libs, absent)
}

// namedLibraries returns those of libs that a comma-separated list names. Absent says why others cannot run.
func namedLibraries(list string, libs []library, absent map[string]string) ([]library, error) {
	wanted := strings.Split(list, ",")
	for _, name := range wanted {
		if reason, ok := absent[name]; ok {
			return nil, fmt.Errorf("library %s: %s", name, reason)
		}
		if !slices.ContainsFunc(libs, func(l library) bool { return l.name == name }) {
			return nil, fmt.Errorf("unknown library %q: the names are go, c, ob1, ucx and mpich", name)
		}
	}
	return slices.DeleteFunc(libs, func(l library) bool { return !slices.Contains(wanted, l.name) }), nil
}

func (c checkout) goLibrary() library {
	return library{
		name: gompiGo, title: "gompi", identity: "gompi", program: filepath.Join(c.out, "gobench"),
		build:    c.command("go", "build", "-o", c.out+"/", "./cmd/gompirun", "./bench/gobench"),
		launcher: c.gompirun(filepath.Join(c.out, "gompirun")),
	}
}

func (c checkout) cLibrary() library {
	prefix, program := filepath.Join(c.out, "prefix"), filepath.Join(c.out, "cbench-gompi")
	return library{
		name: gompiC, title: "gompi, C", identity: "gompi", program: program,
		build:    c.command("make", "install", "GOMPI_FC=", "PREFIX="+prefix).then(c.compileC(prefix, "gompicc", program)),
		launcher: c.gompirun(filepath.Join(prefix, "bin", "gompirun")),
	}
}

// gompirun says where ranks run and nothing else: gompi is measured on its defaults.
func (c checkout) gompirun(path string) func(setup) []string {
	return func(s setup) []string {
		args := []string{path, "-np", strconv.Itoa(s.ranks)}
		if s.tcp {
			args = append(args, "--lanes", "tcp")
		}
		if s.hosts > 0 {
			args = append(args, "-H", s.hostList())
		}
		if s.uplink > 0 {
			args = append(args, "--hostfile", filepath.Join(c.root, "bench", "racks.hosts"))
		}
		if s.reducers > 0 {
			args = append(args, "--reducers", nodes(s.hosts+1, s.reducers, ""))
		}
		return args
	}
}

func (c checkout) openMPI(prefix, pml, title string) library {
	program := filepath.Join(c.out, "cbench-openmpi")
	launcher := func(s setup) []string {
		args := []string{filepath.Join(prefix, "bin", "mpirun"), "--allow-run-as-root", "-np", strconv.Itoa(s.ranks)}
		add := func(words string) { args = append(args, strings.Fields(words)...) }
		switch {
		case s.oversubscribed():
			add("--oversubscribe --bind-to none --mca mpi_yield_when_idle 1")
		case s.bindable():
			add("--bind-to core")
		default:
			add("--bind-to none")
		}
		if s.hosts > 0 {
			args = append(args, "--prefix", prefix, "-H", s.hostList())
		}
		// Naming the components also spares Open MPI the start-up of the others.
		osc := "sm"
		if s.matrix != "" { // sm serves only allocated windows within a node
			osc += map[string]string{"ob1": ",rdma", "ucx": ",ucx"}[pml]
		}
		add("--mca osc " + osc + " --mca pml " + pml)
		switch {
		case pml == "ucx":
			add("--mca pml_ucx_tls any --mca pml_ucx_devices any --mca btl self")
		case s.tcp:
			add("--mca btl self,tcp --mca btl_tcp_if_include lo")
		case s.hosts > 0:
			add("--mca btl self,sm,tcp")
		default:
			add("--mca btl self,sm")
		}
		return args
	}
	return library{name: pml, title: title, identity: "Open MPI", program: program, build: c.compileC(prefix, "mpicc", program), launcher: launcher}
}

func (c checkout) mpich(prefix string) library {
	program := filepath.Join(c.out, "cbench-mpich")
	launcher := func(s setup) []string {
		args := []string{filepath.Join(prefix, "bin", "mpiexec"), "-np", strconv.Itoa(s.ranks),
			"-genv", "MPIR_CVAR_CH4_RMA_ENABLE_DYNAMIC_AM_PROGRESS", "1"}
		if s.oversubscribed() {
			// The throttle is the only setting under which a waiting rank gives up its core soon.
			args = append(args, "-genv", "MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1",
				"-genv", "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT", "16")
		} else if s.bindable() {
			args = append(args, "-bind-to", "core")
		}
		if s.hosts > 0 {
			args = append(args, "-launcher", "ssh", "-hosts", s.hostList())
		}
		return args
	}
	return library{name: "mpich", title: "MPICH", identity: "MPICH", program: program, build: c.compileC(prefix, "mpicc", program), launcher: launcher}
}

// oversubscribed reports whether the ranks, or their threads, must share cores.
func (s setup) oversubscribed() bool { return s.ranks*max(s.threads, 1) > runtime.NumCPU() }

// bindable reports whether a launcher may bind each rank to one core. Emulated
// hosts would each bind their ranks to the same first cores.
func (s setup) bindable() bool { return s.hosts == 0 && s.threads == 0 }

func (s setup) hostList() string { return nodes(1, s.hosts, fmt.Sprint(":", s.ranks/s.hosts)) }

// nodes lists count emulated hosts from number first on.
func nodes(first, count int, suffix string) string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("node", first+i, suffix)
	}
	return strings.Join(names, ",")
}
