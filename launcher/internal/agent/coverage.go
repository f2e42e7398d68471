package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gompi/gompi/launcher/internal/control"
)

// collectCoverage has the programs write their coverage data to the job's folder.
// The launcher's own folder may not exist on this host.
func (a *agent) collectCoverage() error {
	sessionDir, err := a.makeSessionDir()
	if err == nil {
		a.coverDir, err = filepath.Abs(filepath.Join(sessionDir, "coverage"))
	}
	if err == nil {
		err = os.Mkdir(a.coverDir, 0o700)
	}
	if err != nil {
		a.coverDir = ""
		return fmt.Errorf("cannot make a folder for coverage data: %w", err)
	}
	return nil
}

// sendCoverage sends the launcher that data, once the ranks have ended.
func (a *agent) sendCoverage() error {
	if a.coverDir == "" {
		return nil
	}
	entries, err := os.ReadDir(a.coverDir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "tmp.") {
			continue // its rank was killed while writing it
		}
		data, err := os.ReadFile(filepath.Join(a.coverDir, entry.Name()))
		if err != nil {
			return err
		}
		if err := a.link.Send(&control.Message{Kind: control.KindCoverage, File: &control.File{Name: entry.Name(), Data: data}}); err != nil {
			return err
		}
	}
	return nil
}
