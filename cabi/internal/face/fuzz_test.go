package face

import (
	"slices"
	"strings"
	"testing"
)

func FuzzSiteHints(f *testing.F) {
	f.Add("# a comment\ncb_nodes\t4 # more\nalone\ncb_nodes 2 3")
	f.Fuzz(func(t *testing.T, text string) {
		h := parseSiteHints("first 1\n" + text)
		if h[len(h)-1] != (hint{"first", "1"}) || slices.ContainsFunc(h, func(e hint) bool { return e.value == "" || strings.ContainsAny(e.key+e.value, "# \n") }) {
			t.Errorf("got %q", h)
		}
	})
}
