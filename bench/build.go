package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// A checkout is the source tree and the folder for what is built from it.
type checkout struct{ root, out string }

// findCheckout looks for the tree in the current folder and those above it.
func findCheckout(out string) (checkout, error) {
	dir, err := os.Getwd()
	if err != nil {
		return checkout{}, err
	}
	for !(checkout{root: dir}).has("bench/cbench") {
		if dir == filepath.Dir(dir) {
			return checkout{}, errors.New("run the benchmark from a checkout of gompi")
		}
		dir = filepath.Dir(dir)
	}
	if out == "" {
		out = filepath.Join(dir, "build", "bench")
	}
	if out, err = filepath.Abs(out); err != nil {
		return checkout{}, err
	}
	return checkout{dir, out}, os.MkdirAll(out, 0o755)
}

func (c checkout) has(path string) bool {
	_, err := os.Stat(filepath.Join(c.root, path))
	return err == nil
}

type buildStep func(context.Context) error

func (first buildStep) then(second buildStep) buildStep {
	return func(ctx context.Context) error {
		if err := first(ctx); err != nil {
			return err
		}
		return second(ctx)
	}
}

func (c checkout) command(name string, args ...string) buildStep {
	return func(ctx context.Context) error {
		cmd := exec.CommandContext(ctx, name, args...)
		cmd.Dir = c.root
		// The peers' wrappers may name a compiler that only their packager had.
		cmd.Env = append([]string{"OMPI_CC=cc", "MPICH_CC=cc"}, os.Environ()...)
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, out)
		}
		return nil
	}
}

// compileC builds cbench.
func (c checkout) compileC(prefix, wrapper, program string) buildStep {
	return c.compile("cbench", prefix, wrapper, program)
}

// compile builds a folder of C with a library's compiler wrapper, unless the
// sources, the library's header and the prefix are what they were last time.
func (c checkout) compile(folder, prefix, wrapper, program string) buildStep {
	return func(ctx context.Context) error {
		inputs, err := filepath.Glob(filepath.Join(c.root, "bench", folder, "*.[ch]"))
		if err != nil {
			return err
		}
		args := []string{"-O2", "-pthread", "-o", program, "-Wl,-rpath," + filepath.Join(prefix, "lib")}
		for _, input := range inputs {
			if filepath.Ext(input) == ".c" {
				args = append(args, input)
			}
		}
		sum := sha256.New()
		fmt.Fprintln(sum, args)
		for _, input := range append(inputs, filepath.Join(prefix, "include", "mpi.h")) {
			text, _ := os.ReadFile(input) // the compiler reports what is missing
			sum.Write(text)
		}
		stamp, want := program+".sum", sum.Sum(nil)
		have, _ := os.ReadFile(stamp) // absent before the first build
		if _, err := os.Stat(program); err == nil && slices.Equal(have, want) {
			return nil
		}
		if err := c.command(filepath.Join(prefix, "bin", wrapper), args...)(ctx); err != nil {
			return err
		}
		return os.WriteFile(stamp, want, 0o644)
	}
}
