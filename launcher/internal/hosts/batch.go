package hosts

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gompi/gompi/internal/launcher/textfile"
)

// fromPBS reads the allocation of OpenPBS, PBS Professional or Torque. Its node file has
// a line for each rank that was asked for.
func fromPBS(getenv func(string) string) (*Allocation, error) {
	if getenv("PBS_JOBID") == "" || getenv("PBS_NODEFILE") == "" {
		return nil, nil
	}
	return fromFile(PBS, "PBS_NODEFILE", getenv, ReadFile)
}

// fromGridEngine reads the allocation of a parallel environment. Each line of its file has a
// host, its slots in one queue, that queue and the processors to bind to.
func fromGridEngine(getenv func(string) string) (*Allocation, error) {
	if getenv("JOB_ID") == "" || getenv("PE_HOSTFILE") == "" {
		return nil, nil
	}
	return fromFile(GridEngine, "PE_HOSTFILE", getenv, readPEHostfile)
}

func readPEHostfile(path string) ([]Host, error) {
	text, err := textfile.Read(path, "hostfile")
	if err != nil {
		return nil, err
	}
	var l list
	for number, line := range textfile.Lines(text) {
		if err := l.addCounted(strings.Fields(line)); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, number, err)
		}
	}
	if l.hosts == nil {
		return nil, fmt.Errorf("%s names no host", path)
	}
	return l.hosts, nil
}

// fromLSF reads the allocation of LSF, which describes it in three ways.
func fromLSF(getenv func(string) string) (*Allocation, error) {
	counted, repeated := getenv("LSB_MCPU_HOSTS"), getenv("LSB_HOSTS")
	switch {
	case getenv("LSB_JOBID") == "":
		return nil, nil
	case counted == "" && getenv("LSB_DJOB_HOSTFILE") != "":
		return fromFile(LSF, "LSB_DJOB_HOSTFILE", getenv, ReadFile)
	}
	var l list
	for words := strings.Fields(cmp.Or(counted, repeated)); len(words) > 0; {
		variable, entry := "LSB_HOSTS", []string{words[0], "1"}
		if counted != "" {
			variable, entry, words = "LSB_MCPU_HOSTS", words, words[1:]
		}
		if err := l.addCounted(entry); err != nil {
			return nil, fmt.Errorf("%s: %w", variable, err)
		}
		words = words[1:]
	}
	if l.hosts == nil {
		return nil, nil
	}
	return &Allocation{Scheduler: LSF, Hosts: l.hosts}, nil
}

// fromFile reads the file of hosts that a variable names.
func fromFile(s Scheduler, variable string, getenv func(string) string, read func(path string) ([]Host, error)) (*Allocation, error) {
	found, err := read(getenv(variable))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", variable, err)
	}
	return &Allocation{Scheduler: s, Hosts: found}, nil
}

// addCounted adds the host that the first of the words names, with the slots of the second.
func (l *list) addCounted(words []string) error {
	if len(words) < 2 {
		return fmt.Errorf("%s has no count of slots", quote(words[0]))
	}
	h, err := parseHost(words[0] + ":" + words[1])
	if err != nil {
		return err
	}
	return l.add(h)
}
