package face

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/launcher/port"
	"github.com/gompi/gompi/internal/mpi/core"
)

// Most arguments here matter only at the root, and may be anything elsewhere. So they are read in a function
// that only the root calls, and whose error all ranks get.

// index returns the i-th of an array of pointers.
func (a address) index(i int) address { return *at[address](a + address(8*i)) }

var warnOfSoft = sync.OnceFunc(func() {
	fmt.Fprintln(os.Stderr, `gompi: warning: the info key "soft" is ignored: a spawn starts all the ranks that it asks for, or none`)
})

// program reads one command of a spawn. Argv is MPI_ARGV_NULL, or ends with a null pointer.
func (l *Library) program(command, argv address, count int, info handle) (core.Program, error) {
	d := decoder{l: l}
	p, h := core.Program{Args: []string{d.string(int64(command), "command")}, Count: count}, d.hints(int64(info))
	for i := 0; argv != 0 && argv.index(i) != 0; i++ {
		p.Args = append(p.Args, argv.index(i).goString())
	}
	get := func(key string) string {
		value, _ := h.lookUp(key)
		return value
	}
	p.Hosts, p.Hostfile, p.Dir = cmp.Or(get("host"), get("hosts"), get("add-host")), cmp.Or(get("hostfile"), get("add-hostfile")), get("wdir")
	if get("soft") != "" {
		warnOfSoft()
	}
	p.Env = strings.FieldsFunc(get("env"), func(c rune) bool { return c == '\n' })
	for _, dir := range filepath.SplitList(get("path")) {
		if found, err := exec.LookPath(dir + "/" + p.Args[0]); err == nil && !filepath.IsAbs(p.Args[0]) {
			p.Args[0], err = filepath.Abs(found)
			d.record(err)
		}
	}
	return p, d.err
}

//mpi:bind Comm_spawn
func (l *Library) commSpawn(command, argv address, count int, info handle, root int, c *comm, codes ints) (handle, error) {
	return l.spawn(c, root, codes, func() ([]core.Program, error) {
		p, err := l.program(command, argv, count, info)
		return []core.Program{p}, err
	})
}

//mpi:bind Comm_spawn_multiple
func (l *Library) commSpawnMultiple(n int, commands, argvs address, counts ints, infos handles, root int, c *comm, codes ints) (handle, error) {
	return l.spawn(c, root, codes, func() (programs []core.Program, err error) {
		sizes, err := counts.appendTo(nil, n)
		if err = cmp.Or(err, checkArray(commands, n)); err != nil {
			return nil, err
		}
		hints, err := infos.slice(n)
		for i := 0; i < n && err == nil; i++ {
			var argv address
			if argvs != 0 {
				argv = argvs.index(i)
			}
			var p core.Program
			p, err = l.program(commands.index(i), argv, sizes[i], hints[i])
			programs = append(programs, p)
		}
		return programs, err
	})
}

// spawn starts all the ranks or none. After a failure only the root knows how many codes there are.
func (l *Library) spawn(c *comm, root int, codes ints, describe func() ([]core.Program, error)) (handle, error) {
	asked := 0
	l.host.FlushStreams() // so that the children's output follows what this rank has printed
	made, err := c.core.Spawn(root, func() ([]core.Program, error) {
		programs, err := describe()
		for _, p := range programs {
			asked += max(p.Count, 0)
		}
		return programs, err
	})
	if made != nil {
		asked = made.Peers()
	}
	for i := 0; codes.base != 0 && i < asked; i++ {
		codes.set(i, codeOf(err))
	}
	return l.childOf(c, nil)(made, err)
}

// adoptParent gives the parent, if there is one, its handle. It is a part of MPI_Init.
func (l *Library) adoptParent() {
	if parent := l.job.Parent(); parent != nil {
		l.parent = l.newChild(l.world, nil)
		l.activate(l.parent, parent)
		l.parent.name = parent.Name()
	}
}

//mpi:bind Comm_get_parent
func (l *Library) commParent() handle {
	if l.parent == nil || l.comms.get(l.parent.handle) != l.parent {
		return mpiCommNull
	}
	return l.parent.handle
}

//mpi:bind Open_port
func (l *Library) openPort(_ hints, name output) error {
	if err := l.checkRunning(); err != nil {
		return err
	}
	opened, err := l.job.OpenPort()
	name.putString(opened, port.MaxName+1)
	return portError(err)
}

//mpi:bind Close_port
func (l *Library) closePort(name string) error {
	if err := l.checkRunning(); err != nil {
		return err
	}
	return portError(l.job.ClosePort(name))
}

// portError gives MPI_ERR_PORT to an error that has no class.
func portError(err error) error {
	if codeOf(err) == mpiErrOther {
		return fail(mpiErrPort, "%v", err)
	}
	return err
}

//mpi:bind Comm_accept(true) Comm_connect(false)
func (l *Library) commAtPort(accepts bool, name address, info handle, root int, c *comm) (handle, error) {
	meet, cancel := c.core.Connect, func() {}
	if accepts {
		meet = c.core.Accept
	}
	defer func() { cancel() }()
	made, err := meet(root, func(ctx context.Context) (string, context.Context, error) {
		d := decoder{l: l}
		portName := d.string(int64(name), "port_name")
		limit := l.job.Settings.PortTimeout
		if accepts {
			limit = 0
		}
		if text, given := d.hints(int64(info)).lookUp("timeout"); given {
			seconds, err := strconv.ParseFloat(text, 64)
			if valid := seconds >= 0 && seconds <= 1e9; err != nil || !valid {
				return "", ctx, fail(mpiErrInfoValue, "the timeout %q is not a number of seconds", text)
			}
			limit = max(time.Duration(seconds*float64(time.Second)), 1)
		}
		if limit > 0 {
			ctx, cancel = context.WithTimeoutCause(ctx, limit, errors.New("the other side has not come within "+limit.String()))
		}
		return portName, ctx, d.err
	})
	return l.childOf(c, nil)(made, portError(err))
}

//mpi:bind Comm_join
func (l *Library) commJoin(fd int) (handle, error) {
	if err := l.checkRunning(); err != nil {
		return 0, err
	}
	if kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); err != nil || kind != unix.SOCK_STREAM {
		return 0, fail(mpiErrArg, "descriptor %d is not a stream socket", fd)
	}
	return l.childOf(l.self, nil)(l.job.Join(socket(fd)))
}

// socket is the program's descriptor, which stays its own, and blocks or not as the program has set it.
type socket int

func (s socket) Read(b []byte) (int, error) {
	n, err := s.retry(unix.POLLIN, func() (int, error) { return unix.Read(int(s), b) })
	if n == 0 && err == nil && len(b) > 0 {
		err = io.EOF
	}
	return n, err
}

func (s socket) Write(b []byte) (written int, err error) {
	for written < len(b) && err == nil {
		var n int
		n, err = s.retry(unix.POLLOUT, func() (int, error) { return unix.SendmsgN(int(s), b[written:], nil, nil, unix.MSG_NOSIGNAL) })
		written += n
	}
	return written, err
}

func (s socket) retry(event int16, call func() (int, error)) (int, error) {
	for {
		n, err := call()
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			return max(n, 0), err
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(s), Events: event}}, -1) // the call reports what is wrong
	}
}

//mpi:bind Publish_name
func (l *Library) publishName(service string, _ hints, portName string) error {
	if err := l.checkRunning(); err != nil {
		return err
	}
	if len(portName) > port.MaxName {
		return fail(mpiErrPort, "a port's name has at most %d characters", port.MaxName)
	}
	return nameError(mpiErrService, service, l.job.Publish(service, portName))
}

//mpi:bind Unpublish_name
func (l *Library) unpublishName(service string, _ hints, _ address) error {
	if err := l.checkRunning(); err != nil {
		return err
	}
	return nameError(mpiErrService, service, l.job.Unpublish(service))
}

//mpi:bind Lookup_name
func (l *Library) lookupName(service string, _ hints, portName output) error {
	if err := l.checkRunning(); err != nil {
		return err
	}
	found, err := l.job.Lookup(service)
	portName.putString(found, port.MaxName+1)
	return nameError(mpiErrName, service, err)
}

func nameError(class int, service string, err error) error {
	if err == nil {
		return nil
	}
	return fail(class, "service %q: %v", service, err)
}
