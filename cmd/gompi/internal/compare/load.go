package compare

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
)

// side is the runs before or after a change.
type side struct {
	path string
	kind result.Kind
	runs []*run
}

// run is what can be compared of one result.
type run struct {
	figures []figure
	// conditions say where and how it ran, by name.
	conditions map[string]string
	// faults has a sentence on each thing that went wrong, under a name that is the same in another run.
	faults map[string]string
}

// load reads a file, or the JSON files of a folder.
func load(path string) (*side, error) {
	s, paths := &side{path: path}, []string{path}
	if entries, err := os.ReadDir(path); err == nil {
		paths = nil
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".json" {
				paths = append(paths, filepath.Join(path, entry.Name()))
			}
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("the folder %s has no .json file", path)
	}
	for _, name := range paths {
		f, err := result.Load(name)
		if err != nil {
			return nil, err
		}
		if s.kind != "" && f.Kind != s.kind {
			return nil, fmt.Errorf("%s is of the kind %s, and %s of the kind %s", paths[0], s.kind, name, f.Kind)
		}
		r, err := extract(f)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		s.kind, s.runs = f.Kind, append(s.runs, r)
	}
	return s, nil
}
