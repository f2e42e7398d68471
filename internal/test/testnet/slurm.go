package testnet

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// SlurmCPUs is the number of processors that each host claims to Slurm.
const SlurmCPUs = 4

const slurmConfig = "/run/slurm.conf"

const slurmSettings = `ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
MailProg=/bin/true
StateSaveLocation=/run/slurm-state
SlurmdSpoolDir=/run/slurm-spool
TmpFS=/run/tmp
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
NodeName=node[1-%d] CPUs=%d%s
PartitionName=all Nodes=ALL Default=YES State=UP
`

func (c *Cluster) startSlurm() error {
	settings, gres, gresConfig := slices.Clone(c.options.SlurmSettings), "", ""
	for _, device := range []string{"null", "zero", "full", "random"}[:c.options.SlurmGPUs] {
		gresConfig += "Name=gpu File=/dev/" + device + "\n" // any character device will do
	}
	if gresConfig != "" {
		settings, gres = append(settings, "GresTypes=gpu"), fmt.Sprint(" Gres=gpu:", c.options.SlurmGPUs)
	}
	if c.options.SlurmTopology != "" {
		settings = append(settings, "TopologyPlugin=topology/tree")
	}
	config := fmt.Sprintf(slurmSettings, len(c.Hosts), SlurmCPUs, gres)
	for _, line := range settings {
		key, _, _ := strings.Cut(line, "=")
		config = strings.Replace(config, "\n"+key+"=", "\n#"+key+"=", 1) + line + "\n"
	}
	if err := each(c.all(), func(h *Host) error {
		return errors.Join(
			h.write(slurmConfig, config),
			h.write("/run/gres.conf", gresConfig),
			h.write("/run/topology.conf", c.options.SlurmTopology),
			// The hosts have no cgroups. This plugin, unlike v2, needs none until it is used.
			h.write("/run/cgroup.conf", "CgroupPlugin=cgroup/v1\n"),
			os.Mkdir(h.Path("/run/slurm-spool"), 0o755),
		)
	}); err != nil {
		return err
	}
	if err := c.Head.daemon("Running as primary controller", "slurmctld", "-D", "-i"); err != nil {
		return err
	}
	if err := each(c.Hosts, func(h *Host) error { return h.daemon("slurmd started on", "slurmd", "-D") }); err != nil {
		return err
	}
	for deadline := time.Now().Add(startLimit); ; time.Sleep(50 * time.Millisecond) {
		states, err := c.Head.Run("sinfo", "--noheader", "--Node", "--format=%t")
		switch {
		case err != nil:
			return err
		case strings.Count(states, "idle\n") == len(c.Hosts):
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("the Slurm nodes are not all idle: %q", states)
		}
	}
}
