package report

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
)

// A document is refused, or makes a page on which its text stays text. Each Y stands for markup.
func FuzzDocument(f *testing.F) {
	seeds, err := os.ReadFile("../result/testdata/seeds.jsonl")
	if err != nil {
		f.Fatal(err)
	}
	for seed := range bytes.Lines(seeds) {
		if _, err := result.Parse(seed); err != nil {
			f.Fatalf("%s: %v", seed, err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		parsed, err := result.Parse(bytes.ReplaceAll(document, []byte("Y"), []byte("<xmp>")))
		if err != nil {
			return
		}
		p, err := build([]input{{parsed, "first"}, {parsed, "second"}})
		if err != nil {
			return
		}
		var text strings.Builder
		if err := p.write(&text); err != nil || strings.Contains(text.String(), "<xmp>") {
			t.Errorf("%v, or the page has the document's markup", err)
		}
	})
}
