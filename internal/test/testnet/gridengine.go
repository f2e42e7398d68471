package testnet

import (
	"fmt"
	"strings"
	"time"
)

// GridEngineSlots is the number of slots that each host has in Grid Engine's queue.
const GridEngineSlots = 4

const gridEngineRoot = "/run/sge"

// gridEngineCell gives a host its own copy of the cell, since Debian's is shared with the machine.
const gridEngineCell = `set -e
mkdir -p $SGE_ROOT/default/common $SGE_ROOT/spool/spooldb $SGE_ROOT/spool/qmaster/job_scripts $SGE_ROOT/spool/execd
cd $SGE_ROOT
for folder in bin lib util utilbin; do ln -s /var/lib/gridengine/$folder .; done
echo head >default/common/act_qmaster
sed "s|/var/spool/gridengine|$SGE_ROOT/spool|; s/sgeadmin/none/; s/^ignore_fqdn.*/ignore_fqdn true/" \
	/usr/share/gridengine/default-bootstrap >default/common/bootstrap`

// gridEngineSpool makes the master's database, in which root may run jobs.
const gridEngineSpool = `set -e
cd $SGE_ROOT
PATH=/usr/lib/gridengine:$PATH
sed "s|/var/spool/gridengine|$SGE_ROOT/spool|; s/^\(min_.id\).*/\1 0/; s/^login_shells.*/login_shells none/; s|^mailer.*|mailer /bin/true|" \
	/usr/share/gridengine/default-configuration >configuration
spoolinit berkeleydb libspoolb $SGE_ROOT/spool/spooldb init
spooldefaults configuration configuration
spooldefaults complexes util/resources/centry
spooldefaults usersets util/resources/usersets
spooldefaults managers root`

// gridEngineQueue takes the slots and the hosts. Only the parallel environment "mpi" lets
// a job start tasks on its other hosts.
const gridEngineQueue = `set -e
cd $SGE_ROOT
slots=$1; shift
for host in head "$@"; do qconf -as $host; done
for host; do qconf -ah $host; done
for pe in mpi:TRUE loose:FALSE; do
	printf '%s\n' "pe_name ${pe%:*}" "slots 9999" "user_lists NONE" "xuser_lists NONE" "start_proc_args NONE" "stop_proc_args NONE" \
		'allocation_rule $round_robin' "control_slaves ${pe#*:}" "job_is_first_task TRUE" "urgency_slots min" \
		"accounting_summary FALSE" "qsort_args NONE" >pe
	qconf -Ap pe
done
qconf -sq | sed "s/^qname.*/qname all.q/; s/^hostlist.*/hostlist $*/; s/^slots.*/slots $slots/; s/^pe_list.*/pe_list mpi loose/
	s/^load_thresholds.*/load_thresholds NONE/; s|^shell .*|shell /bin/sh|; s|^tmpdir.*|tmpdir ` + TempDir + `|" >queue
qconf -Aq queue
qconf -ssconf | sed "s/^schedule_interval.*/schedule_interval 0:0:1/" >scheduler
qconf -Msconf scheduler`

func (c *Cluster) startGridEngine() error {
	if err := each(c.all(), func(h *Host) error {
		_, err := h.Run("sh", "-c", gridEngineCell)
		return err
	}); err != nil {
		return err
	}
	if _, err := c.Head.Run("sh", "-c", gridEngineSpool); err != nil {
		return err
	}
	// SGE_ND keeps a daemon in the foreground.
	if err := c.Head.daemon("starting", "sh", "-c", "echo starting; SGE_ND=1 exec /usr/lib/gridengine/sge_qmaster"); err != nil {
		return err
	}
	if err := c.Head.await("root\n", 1, "qconf", "-sm"); err != nil {
		return err
	}
	args := []string{"-c", gridEngineQueue, "queue", fmt.Sprint(GridEngineSlots)}
	for _, h := range c.Hosts {
		args = append(args, h.Name)
	}
	if _, err := c.Head.Run("sh", args...); err != nil {
		return err
	}
	if err := each(c.Hosts, func(h *Host) error {
		return h.daemon("starting", "sh", "-c", "echo starting; SGE_ND=1 exec /usr/lib/gridengine/sge_execd")
	}); err != nil {
		return err
	}
	return c.Head.await("lx-", len(c.Hosts), "qhost") // a host's architecture shows once it has reported
}

// await runs a program until it prints a text that many times.
func (h *Host) await(text string, times int, name string, args ...string) error {
	for deadline := time.Now().Add(startLimit); ; time.Sleep(100 * time.Millisecond) {
		out, err := h.Run(name, args...)
		if strings.Count(out, text) >= times {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s has not printed %q %d times, but %q: %v", name, text, times, out, err) //nolint:errorlint // err may be nil
		}
	}
}
