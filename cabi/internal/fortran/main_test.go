package main

import (
	"strings"
	"testing"

	"github.com/gompi/gompi/cabi/internal/abi"
)

func generated(t *testing.T) map[string]text {
	t.Helper()
	table, err := abi.Load()
	if err != nil {
		t.Fatal(err)
	}
	files, err := generate(table)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestLinesFitFortransLimits(t *testing.T) {
	files := generated(t)
	for name, limit := range map[string]int{"mpif.h": 72, "gompi_types.f90": 132, "mpi.f90": 132, "mpi_f08.f90": 132} {
		for line := range strings.SplitSeq(string(files[name]), "\n") {
			if len(line) > limit {
				t.Errorf("%s has a line of more than %d columns: %s", name, limit, line)
			}
		}
	}
}

func TestEachBindingHasItsOwnProcedures(t *testing.T) {
	code := string(generated(t)["procedures.c"])
	for symbol, want := range map[string]bool{
		"mpi_send_": true, "pmpi_send_f08ts_": true, "mpi_send_c_f08ts_": true, "mpi_send_c_": false,
		"mpi_comm_rank_f08_": true, "mpi_alloc_mem_cptr_": true, "mpix_comm_agree_": true, "mpi_session_init_f08_": true,
		"mpi_attr_get_": true, "mpi_attr_get_f08_": false, "mpi_type_get_extent_c_f08_": false,
		"mpi_t_finalize_": false, "mpi_comm_c2f_": false, "mpi_status_f2f08_": true,
	} {
		if got := strings.Contains(code, "ALIAS("+symbol+","); got != want {
			t.Errorf("%s is defined: %t", symbol, got)
		}
	}
}

func TestParameterWithoutAFormIsRefused(t *testing.T) {
	for want, param := range map[string]abi.Param{
		"no form for the parameter": {Name: "x", Type: abi.Type{Base: "float"}},
		"length of groups":          {Name: "groups", Type: abi.Type{Base: "Group", Suffix: "[]"}},
	} {
		table := &abi.Table{
			Sections:  []abi.Section{{Declares: "handle", Type: abi.Type{Base: "Group"}}},
			Functions: []abi.Function{{Prefix: "MPI_", Name: "New", Params: []abi.Param{param}}},
		}
		if _, err := generate(table); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", param, err, want)
		}
	}
}
