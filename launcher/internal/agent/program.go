package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/launcher/internal/control"
)

// The shell's exit codes for a command that did not start.
const (
	codeCannotRun = 126
	codeNotFound  = 127
)

// program is an App as it runs on this host.
type program struct {
	path, dir string
	args      []string
	env       environment
}

// receivePrograms stores the executables that the launcher sends, and has the apps use this host's copies.
func (a *agent) receivePrograms(apps []control.App) (failure error) {
	for i := range apps {
		app := &apps[i]
		if app.PreloadSize > 0 {
			path, err := a.receiveProgram(i, app)
			if err != nil {
				failure = fmt.Errorf("cannot store a copy of %s: %w", app.Args[0], err)
				continue // the other streams must still be taken
			}
			a.copies[app.Path] = path
		}
		app.Path = cmp.Or(a.copies[app.Path], app.Path)
	}
	return failure
}

// preparePrograms finds the program of each App that has ranks here.
func (a *agent) preparePrograms(start *control.Start) (map[int]*program, error) {
	apps := start.Apps
	programs := map[int]*program{}
	for _, r := range start.Ranks {
		if programs[r.App] == nil {
			p, err := prepare(&apps[r.App], start)
			if err == nil {
				err = a.adaptToLibrary(p, a.replacement)
			}
			if err != nil {
				return nil, err
			}
			if a.coverDir != "" {
				p.env = p.env.with("GOCOVERDIR=" + a.coverDir)
			}
			programs[r.App] = p
		}
	}
	return programs, nil
}

func (a *agent) receiveProgram(index int, app *control.App) (string, error) {
	sessionDir, err := a.makeSessionDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(sessionDir, strconv.Itoa(len(a.copies)), filepath.Base(app.Path))
	return path, a.receiveFile(index, path, app.PreloadSize)
}

// receiveFile stores the next stream from the launcher as an executable.
func (a *agent) receiveFile(index int, path string, size int64) error {
	s, ok := <-a.streams
	if !ok || s.Kind != control.Program || s.Index != index {
		return errors.New("the launcher did not send it")
	}
	defer func() { _, _ = io.Copy(io.Discard, s) }() // after a failure, so that the launcher can go on
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.CopyN(f, s, size)
	return errors.Join(err, f.Close())
}

func prepare(app *control.App, start *control.Start) (*program, error) {
	p := &program{path: app.Path, args: app.Args, env: appEnvironment(os.Environ(), app.Env)}
	var err error
	if p.dir, err = workingDir(app); err != nil {
		return nil, err
	}
	if p.env.get("PWD") != "" || app.Dir != "" {
		p.env = p.env.with("PWD=" + p.dir)
	}
	switch {
	case app.Self:
		p.path, err = os.Executable()
	case p.path == "":
		p.path, err = LookPath(app.Args[0], p.env.get("PATH"), p.dir, app.LaunchDir)
	}
	return p, err
}

func workingDir(app *control.App) (string, error) {
	if app.Dir != "" {
		if err := enterable(app.Dir); err != nil {
			return "", fmt.Errorf("cannot enter the working directory %s: %w", app.Dir, err)
		}
		return app.Dir, nil
	}
	if enterable(app.LaunchDir) == nil {
		return app.LaunchDir, nil
	}
	return os.Getwd()
}

func enterable(dir string) error {
	if dir == "" {
		return fs.ErrNotExist
	}
	return unix.Access(dir+"/.", unix.X_OK)
}

// NotFound is the text of LookPath's error for a program that is in none of its places.
func NotFound(name string) string { return "cannot find the program " + name }

// LookPath finds the executable called name: in the folders of path if name
// has no slash, and then in dir and launchDir.
func LookPath(name, path, dir, launchDir string) (string, error) {
	var candidates []string
	if !strings.Contains(name, "/") {
		for _, folder := range filepath.SplitList(path) {
			if !filepath.IsAbs(folder) {
				folder = dir + "/" + folder
			}
			candidates = append(candidates, folder+"/"+name)
		}
	}
	if filepath.IsAbs(name) {
		candidates = append(candidates, name)
	} else {
		relative := strings.TrimPrefix(name, "./")
		candidates = append(candidates, dir+"/"+relative, launchDir+"/"+relative)
	}
	err := &startError{codeNotFound, errors.New(NotFound(name))}
	for _, candidate := range candidates {
		info, statErr := os.Stat(candidate)
		switch {
		case statErr != nil:
		case !info.IsDir() && unix.Access(candidate, unix.X_OK) == nil:
			return candidate, nil
		case err.code == codeNotFound && info.IsDir():
			err = &startError{codeCannotRun, fmt.Errorf("%s is a folder; name an executable, or a folder with the Go files of a main package", filepath.Clean(candidate))}
		case err.code == codeNotFound:
			err = &startError{codeCannotRun, fmt.Errorf("%s is not an executable file", candidate)}
		}
	}
	return "", err
}
