package diag

import (
	"strings"
	"testing"
)

func FuzzGoroutines(f *testing.F) {
	dump, _ := Dump()
	f.Add(dump)
	f.Add("goroutine 7 [chan receive, 2 minutes, locked to thread]:\nmain.f(...)\n\t/a b/f.go:3\n...additional frames elided...\ncreated by main.main in goroutine 1\n\t/f.go:9 +0x1\n")
	f.Fuzz(func(t *testing.T, dump string) {
		all := Goroutines(dump)
		if len(all) > strings.Count(dump, "goroutine") || len(Distinct(Unparked(all))) > len(all) {
			t.Errorf("got %+v", all)
		}
	})
}
