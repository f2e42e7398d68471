package report

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/gompi/gompi/internal/base/version"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// A page is all that a report shows. Every string in it is plain text.
type page struct{ Sections []*section }

// A section shows one file, or several of a kind.
type section struct {
	Title, File string
	Facts       []fact
	// Findings are what is wrong. Verdict takes their place if there are none.
	Findings []string
	Verdict  string
	Parts    []*part
}

type fact struct{ Name, Value string }

// A part is some charts and tables under a heading.
type part struct {
	Title, Note string
	Charts      []*chart
	Tables      []*table
}

// fact adds one, unless its value is empty.
func (s *section) fact(name, value string) {
	if value != "" {
		s.Facts = append(s.Facts, fact{name, value})
	}
}

// add adds a part with those of the charts and tables that have data, if any have.
func (s *section) add(title, note string, charts []*chart, tables ...*table) {
	p := &part{Title: title, Note: note}
	for _, c := range charts {
		if !c.empty() {
			p.Charts = append(p.Charts, c)
		}
	}
	for _, t := range tables {
		if t.Rows != nil {
			p.Tables = append(p.Tables, t)
		}
	}
	if p.Charts != nil || p.Tables != nil {
		s.Parts = append(s.Parts, p)
	}
}

// write writes the page. Its policy lets a browser load nothing, and run no script but page.js.
func (p *page) write(w io.Writer) error {
	var charts []*chart
	for _, s := range p.Sections {
		for _, part := range s.Parts {
			charts = append(charts, part.Charts...)
		}
	}
	for _, c := range charts {
		if c.Map != nil {
			c.Map.pack()
		}
	}
	// The traffic of a thousand ranks is a million numbers, which mostly repeat.
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(compressor).Encode(charts), compressor.Close()); err != nil {
		return err
	}
	t, err := template.New("page").Parse(pageHTML)
	if err != nil {
		return err
	}
	hash := sha256.Sum256([]byte(pageJS))
	return t.Execute(w, struct {
		*page
		Release, Policy, Charts string
		Style                   template.CSS
		Script                  template.JS
	}{
		p, version.String(),
		fmt.Sprintf("default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-%s'", base64.StdEncoding.EncodeToString(hash[:])),
		base64.StdEncoding.EncodeToString(packed.Bytes()), template.CSS(pageCSS), template.JS(pageJS),
	})
}

// A table is rows under headings. Text aligns left, and numbers right.
type table struct {
	// Summary, unless empty, folds the table away under this line.
	Summary  string
	Headings []string
	Rows     [][]cell
	// Omitted counts the rows past maxRows.
	Omitted int
}

// maxRows bounds a table, so that a browser stays quick.
const maxRows = 4096

type cell struct {
	Text string
	// Numeric cells sort by Value.
	Numeric bool
	Value   float64
	// Bar, unless 0, is the length of a bar behind the text, in percent.
	Bar float64
}

// newTable takes the headings with | between them.
func newTable(summary, headings string) *table {
	return &table{Summary: summary, Headings: strings.Split(headings, "|")}
}

func (t *table) add(cells ...cell) {
	if len(t.Rows) < maxRows {
		t.Rows = append(t.Rows, cells)
	} else {
		t.Omitted++
	}
}

// Numeric reports whether a column holds numbers.
func (t *table) Numeric(column int) bool { return t.Rows[0][column].Numeric }
