package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi/gompi/cabi/internal/abi"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generate("../..")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		got, err := os.ReadFile(filepath.Join("../..", name))
		if err != nil || !bytes.Equal(got, want) {
			t.Errorf("cabi/%s is out of date (%v): run make generate", name, err)
		}
	}
}

func TestSignatureThatDoesNotFitIsRefused(t *testing.T) {
	table, err := abi.Load()
	if err != nil {
		t.Fatal(err)
	}
	p := &program{Table: table}
	for want, b := range map[string]binding{
		"parameter 1 of the C function": {method: "m", params: []string{"*group"}, results: []string{"int"}},
		"parameter 2 of the C function": {method: "m", params: []string{"*comm"}},
		"no C parameter takes":          {method: "m", params: []string{"*comm"}, results: []string{"int", "int"}},
	} {
		p.bindings = map[string]binding{"Comm_rank": b}
		if _, err := p.dispatch(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", b, err, want)
		}
	}
}
