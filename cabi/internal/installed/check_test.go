//go:build system && linux && !race

package installed

import (
	"fmt"
	"regexp"
	"testing"
)

func TestChecks(t *testing.T) {
	t.Parallel()
	program := compile(t, "mistakes.c", "-g")
	if out := run(t, nil, launch(t, 2, "--check", program, "valid")...); out != "" {
		t.Errorf("a valid program gave:\n%s", out)
	}
	for group, findings := range map[string][]string{
		"messages": {
			"rank 1 received MPI_INT from rank 0 as MPI_DOUBLE:\n  MPI_Recv from rank 0, tag 1, on world",
			"rank 1 received MPI_UNSIGNED from rank 0 as MPI_INT",
			"from rank 0 as mixed types",
			"rank 1 receives into a datatype that overlaps itself:\n  MPI_Recv from rank 0, tag 4",
			"rank 0 received MPI_LONG from rank 1 as MPI_DOUBLE:\n  MPI_Sendrecv_replace",
			"rank 1 received MPI_DOUBLE from rank 0 as MPI_LONG",
			"rank 1 received MPI_SHORT from rank 0 as MPI_CHAR",
			"rank 0 moved MPI_INT into MPI_FLOAT:\n  MPI_Put",
		},
		"collectives": {
			"differ in type:\n  rank 0: MPI_Bcast, with MPI_INT\n  rank 1: MPI_Bcast, with MPI_FLOAT",
			"rank 1: MPI_Gather, sending, with MPI_LONG\n  rank 1: MPI_Gather, receiving, with MPI_DOUBLE",
			"rank 0: MPI_Scatterv, sending to rank 1, with MPI_SHORT\n  rank 1: MPI_Scatterv, receiving from rank 0, with MPI_CHAR",
			"rank 1: MPI_Neighbor_allgather, receiving from rank 0, with MPI_UNSIGNED",
			"rank 1: MPI_Alltoall, receiving from rank 0, with MPI_WCHAR",
			"rank 0 receives into blocks that overlap:\n  MPI_Gatherv",
			"rank 1 receives into a datatype that overlaps itself:\n  MPI_Bcast",
		},
		"failures": {
			"a call failed, and the program went on to Finalize: MPI_Send on rank 0: the datatype is MPI_DATATYPE_NULL",
			"MPI_Send on rank 1: the datatype",
			"MPI_Recv on rank 1 (peer 0, tag 7)",
		},
	} {
		out, code := attempt(t, nil, launch(t, 2, "--check", program, group)...)
		wantMatch(t, out, `mistakes\.c:\d+ in \w+`)
		out = regexp.MustCompile(` at testdata/mistakes\.c:\d+ in \w+`).ReplaceAllString(out, "")
		wantText(t, out, append(findings, fmt.Sprintf("the checks found %d problems", len(findings)))...)
		if code != 1 {
			t.Errorf("%s: exit code %d", group, code)
		}
	}
}
