package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

func (c *command) lookupEnv(name string) (value string, found bool) {
	for _, entry := range c.environ {
		if value, found = strings.CutPrefix(entry, name+"="); found {
			return value, true
		}
	}
	return "", false
}

func (c *command) getenv(name string) string {
	value, _ := c.lookupEnv(name)
	return value
}

// exports turns each NAME=value, NAME or PREFIX* of a flag into NAME=value.
func (c *command) exports(flag string, entries []string) (env []string) {
	for _, entry := range entries {
		before := len(env)
		prefix, isPattern := strings.CutSuffix(entry, "*")
		switch value, isSet := c.lookupEnv(entry); {
		case strings.Contains(entry, "="):
			env = append(env, entry)
		case isSet:
			env = append(env, entry+"="+value)
		case isPattern:
			env = append(env, c.portable(prefix)...)
		}
		if len(env) == before {
			c.warnings = append(c.warnings, fmt.Sprintf("%s %s: no such variable is set", flag, entry))
		}
	}
	return env
}

// passed returns the variables that Hydra's -envall and -envlist pass on, or with the prefix "g" their global forms.
func (c *command) passed(flags *cli.Context, prefix string) (env []string) {
	if flags.Bool(prefix + "envall") {
		env = c.portable("")
	}
	names := strings.FieldsFunc(strings.Join(flags.StringSlice(prefix+"envlist"), ","), func(r rune) bool { return r == ',' })
	return append(env, c.exports("-"+prefix+"envlist", names)...)
}

// These variables describe one host, login or launcher, and would be wrong on another.
var (
	hostVariables = []string{
		"_", "HOST", "HOSTNAME", "DISPLAY", "PWD", "OLDPWD", "SHLVL", "TMPDIR", "XDG_RUNTIME_DIR", "KRB5CCNAME",
		"GOMPI_AGENT", "GOMPI_JOINED", "GOMPI_RACK", "PBS_NODENUM", "PBS_TASKNUM", "PBS_VNODENUM",
		"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK",
	}
	hostPrefixes = []string{"SSH_", "SLURM_", "SLURMD_", "PMI_", "PMIX_"}
)

// portable returns gompirun's variables that begin with prefix and hold on any host.
func (c *command) portable(prefix string) []string {
	return slices.DeleteFunc(slices.Clone(c.environ), func(entry string) bool {
		name, _, valid := strings.Cut(entry, "=")
		return !valid || name == "" || !strings.HasPrefix(name, prefix) || slices.Contains(hostVariables, name) ||
			slices.ContainsFunc(hostPrefixes, func(each string) bool { return strings.HasPrefix(name, each) })
	})
}
