package compare

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"testing"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
)

// Two documents are refused or compared, and neither has got worse than itself.
func FuzzDocuments(f *testing.F) {
	seeds, err := os.ReadFile("../result/testdata/seeds.jsonl")
	if err != nil {
		f.Fatal(err)
	}
	for seed := range bytes.Lines(seeds) {
		if _, err := result.Parse(seed); err != nil {
			f.Fatalf("%s: %v", seed, err)
		}
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, before, after []byte) {
		var sides []*side
		for _, document := range [][]byte{before, after} {
			parsed, err := result.Parse(document)
			if err != nil {
				return
			}
			r, err := extract(parsed)
			if err != nil {
				return
			}
			sides = append(sides, &side{kind: parsed.Kind, runs: []*run{r}})
		}
		for _, other := range sides {
			r, err := compare(sides[0], other, 0.1)
			if err != nil {
				continue
			}
			if err := errors.Join(r.writeText(io.Discard, true), json.NewEncoder(io.Discard).Encode(r)); err != nil || other == sides[0] && r.Regressions > 0 {
				t.Errorf("%d regressions, %v", r.Regressions, err)
			}
		}
	})
}
