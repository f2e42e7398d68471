package agent

import (
	"slices"
	"testing"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/launcher/internal/control"
)

func TestRanksGetOnlyTheUsersGlibcTunables(t *testing.T) {
	users := []string{"GLIBC_TUNABLES=glibc.malloc.check=0"}
	for name, c := range map[string]struct{ inherited, added, want []string }{
		"not set":       {},
		"inherited":     {inherited: users, want: users},
		"given with -x": {added: users, want: users},
	} {
		for _, oversubscribed := range []bool{false, true} {
			start := &control.Start{Job: bootstrap.Job{Size: 1, Node: []int{0}, Oversubscribed: oversubscribed}}
			env := rankEnvironment(appEnvironment(c.inherited, c.added), start, 0, "address", 3)
			got := slices.DeleteFunc(env, func(entry string) bool { return nameOf(entry) != "GLIBC_TUNABLES" })
			if !slices.Equal(got, c.want) {
				t.Errorf("%s, oversubscribed %v: got %q, want %q", name, oversubscribed, got, c.want)
			}
		}
	}
}
