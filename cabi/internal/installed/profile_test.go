//go:build system && linux && !race

package installed

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/mpi/diag"
)

func TestProfileHasTheBytesOfEveryCall(t *testing.T) {
	t.Parallel()
	path := t.TempDir() + "/profile.json"
	out := run(t, nil, launch(t, 3, "--profile-file", path, compile(t, "profiled.c", "-g"))...)
	var p diag.JobProfile
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &p)
	}
	if err != nil {
		t.Fatal(err)
	}
	want, got := map[int]uint64{}, map[int]uint64{}
	for line := range strings.Lines(out) {
		var number int
		var bytes uint64
		if _, err := fmt.Sscanf(line, "want %d %d", &number, &bytes); err == nil && bytes > 0 {
			want[number] += bytes
		}
	}
	for _, site := range p.Sites {
		var number int
		if _, err := fmt.Sscanf(site.Place, "testdata/profiled.c:%d", &number); err != nil || !strings.HasPrefix(site.Call, "MPI_") {
			t.Errorf("%s is called at %s", site.Call, site.Place)
		} else if site.Bytes > 0 {
			got[number] += site.Bytes
		}
	}
	if len(want) < 40 || !maps.Equal(got, want) {
		t.Errorf("the bytes by line are\n%v, want\n%v", got, want)
	}
	r := p.Ranks[1]
	if region := r.Regions["windows"]; region.Count != 2 || region.Bytes != 4*38 || r.Calls["Flush"].Count != 1 {
		t.Errorf("rank 1 has the regions %+v and the calls %+v", r.Regions, r.Calls)
	}
	if !slices.ContainsFunc(p.Communicators, func(c diag.CommTotals) bool { return c.Name == "line" && c.Bytes == 15*8*4 }) {
		t.Errorf("the communicators are %+v", p.Communicators)
	}
}
