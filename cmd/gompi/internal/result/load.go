// Package result owns the JSON documents that the tools print, and reads them
// back. It measures nothing and judges nothing.
//
// Times are in microseconds and bandwidths in 10^9 bytes a second, unless a
// field says otherwise. Fields are only ever added within a version.
package result

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gompi/gompi/internal/mpi/diag"
)

// Version is that of every document but the tuning file.
const Version = 1

// Kind says which tool wrote a document.
type Kind string

// The kinds. A document names its own in the field "kind", or is known by its fields.
const (
	KindBench   Kind = "bench"
	KindDoctor  Kind = "doctor"
	KindProfile Kind = "profile"
	KindInfo    Kind = "info"
	KindTuning  Kind = "tuning"
	KindTrace   Kind = "trace"
	KindStatus  Kind = "status"
)

// File is a document of any kind.
type File struct {
	Path string
	Kind Kind
	// Bench, Doctor or Profile is set if the document is of that kind.
	Bench   *Bench
	Doctor  *Doctor
	Profile *diag.JobProfile
	// JSON is the document, for the kinds whose types belong to other packages.
	JSON []byte
}

// Load reads a document. Its errors name the file.
func Load(path string) (*File, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f.Path = path
	return f, nil
}

// Parse recognises a document of this release or an earlier one, and checks
// that its indices are in range.
func Parse(text []byte) (*File, error) {
	f := &File{JSON: bytes.TrimPrefix(text, []byte("\ufeff"))}
	var err error
	if f.Kind, err = recognise(f.JSON); err != nil {
		return nil, err
	}
	switch f.Kind {
	case KindBench:
		f.Bench, err = parseBench(f.JSON)
	case KindDoctor:
		f.Doctor, err = parseDoctor(f.JSON)
	case KindProfile:
		f.Profile, err = parseProfile(f.JSON)
	}
	if err != nil {
		return nil, fmt.Errorf("not valid as a result of gompi %s: %w", f.Kind, err)
	}
	return f, nil
}

// present records that a field exists, without keeping its value.
type present bool

func (p *present) UnmarshalJSON([]byte) error { *p = true; return nil }

func recognise(text []byte) (Kind, error) {
	var head struct {
		Kind                                        Kind
		Version                                     *int
		Rows, Algorithms, Network, TraceEvents, Job present
	}
	if err := json.Unmarshal(text, &head); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line := 1 + bytes.Count(text[:syntax.Offset], []byte("\n"))
			return "", fmt.Errorf("not JSON in UTF-8, as the tools print with --json: line %d: %w", line, err)
		}
		return "", fmt.Errorf("not a result of gompi: %w", err)
	}
	kind := head.Kind
	switch {
	case kind == KindBench, kind == KindDoctor, kind == KindProfile:
	case kind != "":
		return "", fmt.Errorf("this release knows no result of the kind %q", kind)
	case bool(head.TraceEvents):
		return KindTrace, nil
	case bool(head.Job):
		return KindStatus, nil
	case bool(head.Rows):
		kind = KindBench
	case bool(head.Algorithms):
		kind = KindInfo
	case bool(head.Network):
		kind = KindTuning
	}
	switch {
	case kind == "" || head.Version == nil:
		return "", errors.New("not a result of gompi")
	case kind == KindTuning: // its versions are those of collectives.ReadTuning
	case *head.Version != Version:
		return "", fmt.Errorf("its version is %d, and this release reads version %d", *head.Version, Version)
	}
	return kind, nil
}

func parseBench(text []byte) (*Bench, error) {
	b := &Bench{Kind: KindBench}
	if err := json.Unmarshal(text, b); err != nil {
		return nil, err
	}
	for i := range b.Rows {
		r := &b.Rows[i]
		if r.Test == "" || r.Bytes < 0 || r.Time <= 0 {
			return nil, fmt.Errorf("row %d needs a test, a size from 0 and a time above 0", i+1)
		}
		if r.Type == "" { // the first release only summed float32
			r.Type = "float32"
			switch r.Test {
			case "reduce", "allreduce", "reducescatter", "reducescatterv", "scan", "exscan":
				r.Op = "sum"
			}
		}
	}
	return b, nil
}

func parseDoctor(text []byte) (*Doctor, error) {
	d := new(Doctor)
	if err := json.Unmarshal(text, d); err != nil {
		return nil, err
	}
	for _, n := range d.Networks {
		if n.Interfaces != nil && len(n.Interfaces) != len(d.Nodes) {
			return nil, fmt.Errorf("network %q has %d interfaces for %d nodes", n.Name, len(n.Interfaces), len(d.Nodes))
		}
		for _, l := range n.Links {
			if min(l.From, l.To) < 0 || max(l.From, l.To) >= len(d.Nodes) {
				return nil, fmt.Errorf("network %q has a link from node %d to node %d, and there are %d nodes", n.Name, l.From, l.To, len(d.Nodes))
			}
		}
	}
	return d, nil
}

func parseProfile(text []byte) (*diag.JobProfile, error) {
	p := new(diag.JobProfile)
	if err := json.Unmarshal(text, p); err != nil {
		return nil, err
	}
	return p, p.Check()
}

// Write prints a document.
func Write[T Bench | Doctor](out io.Writer, document *T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}
