package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ebitengine/purego"
)

// library holds the functions of libpmix, whose signatures have not changed since its version 2.
type library struct {
	name string

	version     func() string
	errorString func(status int32) string
	init        func(self *process, directives *info, count uintptr) int32
	put         func(scope uint8, key string, v *value) int32
	commit      func() int32
	fence       func(processes *process, count uintptr, directives *info, directiveCount uintptr) int32
	get         func(of *process, key string, directives *info, count uintptr, v **value) int32
	abort       func(status int32, message string, processes *process, count uintptr) int32
	finalize    func(directives *info, count uintptr) int32
}

// load opens the launcher's own libpmix, which is sure to suit its server, or else the one that
// the dynamic loader finds.
func load() (*library, error) {
	var failures []error
	for _, name := range append(launcherLibraries(), "libpmix.so.2", "libpmix.so", "libpmix.dylib") {
		handle, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_GLOBAL) // its plugins need its symbols
		if err == nil {
			return bind(name, handle)
		}
		if name != "libpmix.so" && name != "libpmix.dylib" {
			failures = append(failures, err)
		}
	}
	return nil, fmt.Errorf("cannot load libpmix (put its folder in LD_LIBRARY_PATH): %w", errors.Join(failures...))
}

func bind(name string, handle uintptr) (*library, error) {
	lib := &library{name: name}
	for symbol, function := range map[string]any{
		"PMIx_Get_version": &lib.version, "PMIx_Error_string": &lib.errorString, "PMIx_Init": &lib.init,
		"PMIx_Put": &lib.put, "PMIx_Commit": &lib.commit, "PMIx_Fence": &lib.fence, "PMIx_Get": &lib.get,
		"PMIx_Abort": &lib.abort, "PMIx_Finalize": &lib.finalize,
	} {
		address, err := purego.Dlsym(handle, symbol)
		if err != nil {
			return nil, fmt.Errorf("%s is not a PMIx library of version 2 or later: %w", name, err)
		}
		purego.RegisterFunc(function, address)
	}
	return lib, nil
}

// launcherLibraries returns the path of libpmix in the nearest ancestor that has it loaded. It finds
// none if that is another user's process, as Slurm's daemon is.
func launcherLibraries() []string {
	for pid := fmt.Sprint(os.Getppid()); pid != "0" && pid != ""; {
		maps, _ := os.ReadFile("/proc/" + pid + "/maps")
		for line := range strings.Lines(string(maps)) {
			at := strings.IndexByte(line, '/')
			if at >= 0 && strings.HasPrefix(filepath.Base(line[at:]), "libpmix.so") {
				return []string{strings.TrimSuffix(line[at:], "\n")}
			}
		}
		status, _ := os.ReadFile("/proc/" + pid + "/status")
		_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
		pid, _, _ = strings.Cut(rest, "\n")
	}
	return nil
}
