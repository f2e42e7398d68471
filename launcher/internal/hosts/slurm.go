package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// fromSlurm reads a Slurm allocation. The nodes' task counts are their slots.
func fromSlurm(getenv func(string) string) (*Allocation, error) {
	if cmp.Or(getenv("SLURM_JOB_ID"), getenv("SLURM_JOBID")) == "" {
		return nil, nil
	}
	a := &Allocation{Scheduler: Slurm}
	var all list
	// In a heterogeneous job the plain variables describe only the first component.
	for component := 0; ; component++ {
		nodes, err := slurmNodes(getenv, fmt.Sprint("_HET_GROUP_", component))
		if err != nil {
			return nil, err
		}
		if nodes == nil {
			break
		}
		a.components = append(a.components, keys(nodes))
		for _, h := range nodes {
			if err := all.add(h); err != nil {
				return nil, err
			}
		}
	}
	if a.Hosts = all.hosts; a.Hosts != nil {
		return a, nil
	}
	var err error
	if a.Hosts, err = slurmNodes(getenv, ""); a.Hosts == nil {
		return nil, err
	}
	return a, nil
}

// slurmNodes reads the variables whose names end in suffix. It returns nil if there are none.
func slurmNodes(getenv func(string) string, suffix string) ([]Host, error) {
	nodeList := cmp.Or(getenv("SLURM_JOB_NODELIST"+suffix), getenv("SLURM_NODELIST"+suffix))
	if nodeList == "" {
		return nil, nil
	}
	names, err := expandNodeList(nodeList)
	if err != nil {
		return nil, fmt.Errorf("SLURM_JOB_NODELIST%s=%s: %w", suffix, quote(nodeList), err)
	}
	// Inside a step, such as "srun --pty bash", the task counts are the step's
	// and may cover fewer nodes than the job has.
	for _, variable := range []string{"SLURM_TASKS_PER_NODE" + suffix, "SLURM_JOB_CPUS_PER_NODE" + suffix} {
		value := getenv(variable)
		if value == "" {
			continue
		}
		counts, err := expandCounts(value)
		if err != nil {
			return nil, fmt.Errorf("%s=%s: %w", variable, quote(value), err)
		}
		if len(counts) != len(names) {
			continue
		}
		hosts := make([]Host, len(names))
		for i, name := range names {
			hosts[i] = Host{Name: name, Slots: counts[i]}
		}
		return hosts, nil
	}
	return nil, fmt.Errorf("neither SLURM_TASKS_PER_NODE nor SLURM_JOB_CPUS_PER_NODE has a count for each of the %d nodes in SLURM_JOB_NODELIST%s", len(names), suffix)
}

// expandCounts reads "2(x3),1" as 2, 2, 2, 1.
func expandCounts(text string) ([]int, error) {
	var counts []int
	for item := range strings.SplitSeq(text, ",") {
		times := 1
		count, repeat, repeated := strings.Cut(item, "(x")
		n, err := number("a count", count, 0, MaxRanks)
		if err == nil && repeated {
			times, err = number("a repeat count", strings.TrimSuffix(repeat, ")"), 1, MaxHosts)
		}
		if err != nil {
			return nil, err
		}
		if len(counts)+times > MaxHosts {
			return nil, fmt.Errorf("more than %d hosts", MaxHosts)
		}
		for range times {
			counts = append(counts, n)
		}
	}
	return counts, nil
}

// expandNodeList reads "a,n[08-10,12],r[1-2]n[1-2]".
func expandNodeList(text string) ([]string, error) {
	var names []string
	stems := []string{""} // the expansions of the current entry so far
	for text += ","; text != ""; {
		i := strings.IndexAny(text, "[,")
		literal, mark := text[:i], text[i]
		text = text[i+1:]
		endings := []string{""}
		if mark == '[' {
			ranges, rest, closed := strings.Cut(text, "]")
			if !closed {
				return nil, errors.New("a [ is not closed")
			}
			var err error
			if endings, err = expandRanges(ranges); err != nil {
				return nil, err
			}
			text = rest
		}
		if len(names)+len(stems)*len(endings) > MaxHosts {
			return nil, fmt.Errorf("more than %d hosts", MaxHosts)
		}
		var longer []string
		for _, stem := range stems {
			for _, ending := range endings {
				name := stem + literal + ending
				if !isSafeName(name, "") {
					return nil, fmt.Errorf("%s is not a host name", quote(name))
				}
				longer = append(longer, name)
			}
		}
		stems = longer
		if mark == ',' {
			names, stems = append(names, stems...), []string{""}
		}
	}
	return names, nil
}

// expandRanges reads "08-10,12", keeping leading zeros.
func expandRanges(text string) ([]string, error) {
	var numbers []string
	for item := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(from, 10, 62)
		last, err2 := strconv.ParseUint(to, 10, 62)
		if err1 != nil || err2 != nil || last < first || len(from) > 20 {
			return nil, fmt.Errorf("%s is not a number or a rising range", quote(item))
		}
		if uint64(len(numbers))+last-first >= MaxHosts {
			return nil, fmt.Errorf("more than %d hosts", MaxHosts)
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), n))
		}
	}
	return numbers, nil
}
