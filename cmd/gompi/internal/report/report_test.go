package report

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/gompi/gompi/cmd/gompi/internal/usage"
)

// The page itself is tested in a browser, in internal/test/system/profile.

func report(args ...string) (string, error) {
	var out bytes.Buffer
	app := usage.App("gompi", "", []*cli.Command{Command()})
	app.Writer = &out
	err := app.Run(append([]string{"gompi", "report"}, args...))
	return out.String(), err
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "result.json")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryKindIsShownAndNamesStayText(t *testing.T) {
	for document, want := range map[string]string{
		`{"version":1,"wrong":2,"rows":[{"test":"X","time":1500,"predicted":1e-320,"algorithm":"X"}]}`:                              "1.50 ms",
		`{"version":1,"kind":"doctor","nodes":[{"name":"X"}],"networks":[{"name":"X","links":[{"error":"X"}]}]}`:                    "found nothing wrong",
		`{"version":1,"kind":"profile","command":["X"],"ranks":[{"host":"X","regions":{"X":{}},"links":[{"peer":9}]}]}`:             "1 rank on 1 host",
		`{"version":1,"kind":"profile","ranks":[{"host":"X","missing":true}],"communicators":[{"name":"X"}]}`:                       "rank 0 sent no profile",
		`{"job":"X","ranks":[{"host":"X","waits":[{"call":"X","for":[{"kind":"send","peer":7}]}]}],"lags":[{"behind":[0]}]}`:        "rank 0 lags",
		`{"version":1,"choice":"X","algorithms":[{"algorithm":"X","time":3}]}`:                                                      "3.00 µs",
		`{"traceEvents":[{"ph":"M","name":"process_name","args":{"name":"rank 0 on X"}},{"ph":"X","name":"X","pid":1,"dur":2500}]}`: "2.50 ms",
	} {
		page, err := report(file(t, strings.ReplaceAll(strings.ReplaceAll(document, `X"`, `<xmp>"`), `"ph":"<xmp>"`, `"ph":"X"`)), "-o", "-")
		if err != nil || !strings.Contains(page, want) || !strings.Contains(page, "&lt;xmp&gt;") || strings.Contains(page, "<xmp>") {
			t.Errorf("%s: %v, or the page lacks %q or the name as text", document, err, want)
		}
	}
}

func TestTuningFilesOfBothVersionsAreShown(t *testing.T) {
	for document, want := range map[string]string{
		`{"version":1,"network":{"bandwidth":2e9},"rules":[{"operation":"bcast","algorithm":"tree"}]}`: "2 GB/s",
		`{"version":2,"network":{},"uplinks":[{"bandwidth":3e9}]}`:                                     "uplinks of level 1",
	} {
		if page, err := report(file(t, document), "-o", "-"); err != nil || !strings.Contains(page, want) {
			t.Errorf("%s: %v, or the page lacks %q", document, err, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	good := file(t, `{"version":1,"rows":[]}`)
	profile := func(rank string) string { return file(t, `{"version":1,"kind":"profile","ranks":[`+rank+`]}`) }
	for want, args := range map[string][]string{
		"at least one file":    {},
		"no flag --open":       {good, "--open"},
		"needs the name":       {good, "-o"},
		"would overwrite":      {good, "--output=" + good},
		"no such file":         {good, "-o", good + ".d/page.html"},
		"not JSON":             {good, file(t, "<html>")},
		"has version 3":        {file(t, `{"version":3,"network":{}}`)},
		"it has no ranks":      {profile("")},
		"different lengths":    {profile(`{"carried":{"to":[0]}}`)},
		"ranks from 0 to 0":    {profile(`{"carried":{"to":[1],"messages":[1],"bytes":[1]}}`)},
		"process 5 is no rank": {file(t, `{"traceEvents":[{"ph":"X","pid":5}]}`)},
	} {
		if _, err := report(args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}
}
