package launcher

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gompi/gompi/launcher/internal/agent"
	"github.com/gompi/gompi/launcher/internal/agentport"
)

// dialScript is remoteScript for a task that has no streams to the launcher. It follows a line
// that sets $size, $room and $native, lies in a folder beside the agent and its ticket, and has
// the host's number as its argument.
const dialScript = `trap "" USR1 USR2 ALRM XCPU; shared=${0%/*}; ` +
	`if [ "$(uname -sm)" != "$native" ]; then echo "the host is $(uname -sm), so it needs a gompirun of its own" >&2; ` +
	`exec gompirun ` + agent.DialFlag + ` "" "$shared/ticket" "$1"; fi; exec <"$shared/agent"; ` +
	storeAgent + ` && exec "$a" ` + agent.DialFlag + ` "$d" "$shared/ticket" "$1" </dev/null`

// plainPath matches a path that means the same to every shell. Some remote-start commands
// pass their arguments through one, and others do not.
var plainPath = regexp.MustCompile(`^/[\w./@+,:-]*$`)

// batchTasks starts each agent by the remote-start command of PBS, LSF or Grid Engine. Such a
// command may carry neither standard streams nor the environment. So the agent and its ticket
// wait in a private folder that the hosts share, and the agent dials the launcher, which in these
// systems runs on a compute node.
type batchTasks struct {
	r       *run
	command *taskCommand
	port    *agentport.Listener
	dir     string
	numbers map[*host]int
	dialed  []chan net.Conn // by host number
	waiting atomic.Int64    // hosts that may still need the port and the folder
	warn    sync.Once

	mu      sync.Mutex
	running []*child
}

// startBatchTasks prepares the port and the folder.
func (r *run) startBatchTasks(command *taskCommand, on []*host) (*batchTasks, error) {
	b := &batchTasks{r: r, command: command, numbers: map[*host]int{}}
	var preloaded int64
	for i, h := range on {
		b.numbers[h], b.dialed = i, append(b.dialed, make(chan net.Conn, 1))
		preloaded = max(preloaded, r.preloadedSize(h))
	}
	b.waiting.Store(int64(len(on)))
	ports, err := r.portRange()
	if err == nil {
		b.port, err = agentport.Listen(ports, false, netip.Addr{})
	}
	if err != nil {
		return nil, err
	}
	ticket := &agentport.Ticket{Launcher: b.port.Addresses, Env: slices.DeleteFunc(os.Environ(), describesThisHost)}
	rand.Read(ticket.Secret[:])
	if b.dir, err = makeSharedDir(ticket, preloaded); err != nil {
		b.port.Close()
		return nil, err
	}
	go b.port.Serve(&ticket.Secret, agentport.Launcher, func(conn net.Conn, number int) {
		if number < 0 || number >= len(b.dialed) {
			conn.Close()
			return
		}
		select {
		case b.dialed[number] <- conn:
		default:
			conn.Close()
		}
	})
	return b, nil
}

// makeSharedDir fills a new folder under the home folder, or else the working directory.
func makeSharedDir(ticket *agentport.Ticket, preloaded int64) (string, error) {
	cwd, _ := os.Getwd() // resolveApps has reported an error
	var failures []string
	for _, parent := range []string{os.Getenv("HOME"), cwd} {
		if !plainPath.MatchString(parent) {
			failures = append(failures, fmt.Sprintf("%q is not a plain path", parent))
			continue
		}
		dir, err := os.MkdirTemp(parent, ".gompi-")
		if err == nil {
			err = fillSharedDir(dir, ticket, preloaded)
		}
		if err == nil {
			return dir, nil
		}
		os.RemoveAll(dir)
		failures = append(failures, err.Error())
	}
	return "", fmt.Errorf("neither the home folder nor the working directory can hold the agent: %s", strings.Join(failures, "; "))
}

func fillSharedDir(dir string, ticket *agentport.Ticket, preloaded int64) error {
	self, size, err := openSelf()
	if err != nil {
		return err
	}
	defer self.Close()
	uname, err := exec.Command("uname", "-sm").Output()
	if err != nil {
		return fmt.Errorf("uname: %w", err)
	}
	copied, err := os.OpenFile(dir+"/agent", os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, self)
	script := fmt.Sprintf("size=%d room=%d native=%q\n%s\n", size, size+preloaded+spareRoom, strings.TrimSpace(string(uname)), dialScript)
	return errors.Join(err, copied.Close(), os.WriteFile(dir+"/start", []byte(script), 0o600), os.WriteFile(dir+"/ticket", []byte(ticket.Encode()), 0o600))
}

// reach tries ssh if the command fails, since many sites have turned it off for some queues.
func (b *batchTasks) reach(ctx context.Context, h *host) (*child, error) {
	c, err := b.runTask(ctx, h)
	if b.waiting.Add(-1) == 0 {
		b.release()
	}
	if err == nil || ctx.Err() != nil {
		return c, err
	}
	err = fmt.Errorf("%s did not start the agent: %w", b.command.name, err)
	b.warn.Do(func() { b.r.out.logf("warning: host %s: %v; trying ssh", h.Name, err) })
	c, sshErr := b.r.login(ctx, h)
	if sshErr != nil {
		return c, fmt.Errorf("%w; and by ssh: %w", err, sshErr)
	}
	return c, nil
}

func (b *batchTasks) runTask(ctx context.Context, h *host) (*child, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	number := b.numbers[h]
	cmd := b.command.on(h.Name, "/bin/sh", b.dir+"/start", strconv.Itoa(number))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // signals to the job script's group would end it
	task, err := startChild(filepath.Base(cmd.Path), cmd)
	if err != nil {
		return nil, err
	}
	task.stdin.Close()
	go func() { _, _ = io.Copy(io.Discard, task) }() // what a login script prints
	limit := cmp.Or(b.r.job.ConnectTimeout, defaultConnectTimeout)
	select {
	case conn := <-b.dialed[number]:
		b.mu.Lock()
		b.running = append(b.running, task)
		b.mu.Unlock()
		return connectedChild(conn, task.exited, task.reasonIfExited), conn.SetReadDeadline(time.Now().Add(limit))
	case <-task.exited:
		err = fmt.Errorf("%s (the host must share %s%s)", task.exitReason(), filepath.Dir(b.dir), b.command.hint)
	case <-time.After(limit):
		err = fmt.Errorf("it has not dialed gompirun within %v (--port-range chooses the ports)", limit)
	case <-ctx.Done():
		err = ctx.Err()
	}
	task.closePipes()
	task.kill()
	return nil, err
}

// release gives up what only the start needs, so that nothing is left if the job is killed.
func (b *batchTasks) release() {
	b.port.Close()
	os.RemoveAll(b.dir)
}

func (b *batchTasks) end() {
	b.release()
	for _, conn := range b.dialed {
		if len(conn) > 0 { // it came too late
			(<-conn).Close()
		}
	}
	for _, task := range b.running {
		task.exitDeadline()
	}
	for _, task := range b.running {
		task.wait()
		task.closePipes()
	}
}
