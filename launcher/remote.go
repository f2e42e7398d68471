package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gompi/gompi/launcher/internal/control"
)

const (
	defaultConnectTimeout = 25 * time.Second
	// copyStallLimit is how long copying the agent may go without progress, unless the connect timeout is longer.
	copyStallLimit = 20 * time.Second
	// retryNoticeDelay is how long retries go on before the user is told.
	retryNoticeDelay = 3 * time.Second

	// spareRoom allows for the blocks that folders and the ends of files take.
	spareRoom = 1 << 20

	platformGreeting = "gompi-host "
	ownPlatform      = runtime.GOOS + "/" + runtime.GOARCH
)

// remoteScript is the only text that a remote shell runs. It prints the host's
// platform, and reads from standard input the agent's size and the room that the
// job needs. It then stores that many bytes as the agent and runs it, or for size 0
// runs the installed gompirun. The agent can be read only once, so each folder is
// first tried with zeros, which also finds a quota. The script is one line without
// single quotes, backslashes or exclamation marks, so that every login shell passes
// it on unchanged.
const remoteScript = `echo; echo ` + platformGreeting + `$(uname -sm); read size room || exit; ` +
	`if [ "$size" = 0 ]; then exec gompirun ` + control.AgentFlag + ` ""; fi; ` +
	storeAgent + ` && "$a" ` + control.AgentFlag + ` "$d"`

// storeAgent is the part of the script that stores the agent as $a, in the new folder $d.
const storeAgent = `d=; why=; tidy() { [ -z "$d" ] || rm -rf "$d"; d=; }; trap tidy EXIT; trap exit HUP INT TERM PIPE; ` +
	`for t in "${TMPDIR:-/tmp}" /tmp /var/tmp "$HOME" /dev/shm; do ` +
	`d=$(mktemp -d "$t/gompi-XXXXXXXX" 2>/dev/null) || { why="$why; $t: cannot make a folder"; continue; }; a=$d/gompi-agent; ` +
	`e=$(exec 2>&1; trap "" XFSZ; head -c "$room" /dev/zero >"$a" && chmod 700 "$a" && [ -x "$a" ]) && break; ` +
	`why="$why; $t: ${e:-programs may not run there}"; tidy; done; ` +
	`[ -n "$d" ] || { echo "no folder there can hold $room bytes of executables (ulimit -f is $(ulimit -f))$why" >&2; exit 1; }; ` +
	`head -c "$size" >"$a" && [ $(wc -c <"$a") -eq "$size" ]`

// login runs remoteScript on a host through ssh, retrying until the
// connect timeout, and copies the agent there.
func (r *run) login(ctx context.Context, h *host) (*child, error) {
	l := r.loginTo(h)
	limit, began := l.Limit, time.Now()
	reported := false
	var cause string
	for pause := 100 * time.Millisecond; ctx.Err() == nil; pause = min(2*pause, 2*time.Second) {
		c, platform, err := tryLogin(ctx, l, began.Add(limit))
		if err == nil {
			defer context.AfterFunc(ctx, c.closePipes)()
			return c, copyAgent(c, platform, l)
		}
		failure, ran := errors.AsType[*loginError](err)
		if !ran {
			return nil, err
		}
		// Keep the previous attempt's error if this one only hit the deadline.
		if cause == "" || !failure.timedOut {
			cause = failure.cause
		}
		if isPermanent(c, cause) {
			return nil, fmt.Errorf("cannot be reached: %s", cause)
		}
		if time.Since(began)+pause >= limit {
			return nil, fmt.Errorf("not reached within %v: %s", limit, cause)
		}
		if !reported && time.Since(began) > retryNoticeDelay {
			reported = true
			r.out.logf("still trying to reach %s: %s", h.Name, cause)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// loginTo describes the login to a host.
func (r *run) loginTo(h *host) *control.Login {
	return &control.Login{Args: r.remoteCommand(h), Limit: cmp.Or(r.job.ConnectTimeout, defaultConnectTimeout), Preloaded: r.preloadedSize(h)}
}

// loginError is why a login command that did run has not got to remoteScript.
type loginError struct {
	cause    string
	timedOut bool
}

func (e *loginError) Error() string { return e.cause }

// tryLogin runs a login command once, and returns the host's platform. With a loginError it returns the
// exited command too.
func tryLogin(ctx context.Context, l *control.Login, deadline time.Time) (c *child, platform string, err error) {
	cmd := exec.Command(l.Args[0], l.Args[1:]...)
	// Without a terminal nothing can stop to prompt, and ^C reaches the ranks
	// through the launcher rather than killing the link.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if c, err = startChild(filepath.Base(cmd.Path), cmd); err != nil {
		return nil, "", err
	}
	stop := context.AfterFunc(ctx, func() { c.closePipes(); c.kill() })
	_ = c.stdout.SetReadDeadline(deadline)
	platform, err = c.readGreeting(platformGreeting)
	stop()
	if err != nil {
		return c, "", &loginError{c.failureReason(err), errors.Is(err, os.ErrDeadlineExceeded)}
	}
	return c, platform, nil
}

// isPermanent reports whether a failed login is not worth retrying. A name that
// does not resolve is retried, since that of a new Kubernetes pod appears late.
func isPermanent(c *child, cause string) bool {
	if code := c.cmd.ProcessState.ExitCode(); c.name == "ssh" && code >= 0 && code != 255 {
		return true // ssh connected, and the remote command failed
	}
	return slices.ContainsFunc([]string{"Permission denied", "Host key verification failed", "Bad configuration option", "usage: ssh"},
		func(sign string) bool { return strings.Contains(cause, sign) })
}

func (r *run) remoteCommand(h *host) []string {
	args := slices.Clone(r.job.SSH)
	if len(args) == 0 {
		args = []string{"ssh"}
	}
	if filepath.Base(args[0]) == "ssh" {
		// The user's options come first, and ssh keeps the first value that it gets.
		args = append(args, "-T", "-x", "-o", "BatchMode=yes", "-o", "RemoteCommand=none", "-o", "ClearAllForwardings=yes")
	}
	if h.User != "" {
		args = append(args, "-l", h.User)
	}
	if h.Port != 0 {
		args = append(args, "-p", strconv.Itoa(h.Port))
	}
	return append(args, h.Name, "exec sh -c '"+remoteScript+"'")
}

// copyAgent sends remoteScript this executable. If the host's platform differs,
// it asks for the gompirun that is installed there instead.
func copyAgent(c *child, uname string, l *control.Login) error {
	limit, preloaded := max(l.Limit, copyStallLimit), l.Preloaded
	var agent io.Reader = strings.NewReader("0\n")
	if c.hint = platformHint(platformOf(uname)); c.hint == "" {
		f, size, err := openSelf()
		if err != nil {
			return err
		}
		defer f.Close()
		agent = io.MultiReader(strings.NewReader(fmt.Sprintln(size, size+preloaded+spareRoom)), f)
	}
	if err := copySteadily(c.stdin, agent, limit); err != nil {
		return fmt.Errorf("cannot copy the agent there: %s", c.failureReason(err))
	}
	return c.stdout.SetReadDeadline(time.Now().Add(limit))
}

// copySteadily copies all of from, and fails if it stalls for limit.
func copySteadily(to timedWriter, from io.Reader, limit time.Duration) error {
	for {
		_ = to.SetWriteDeadline(time.Now().Add(limit))
		if _, err := io.CopyN(to, from, 256<<10); errors.Is(err, io.EOF) {
			return to.SetWriteDeadline(time.Time{})
		} else if err != nil {
			return err
		}
	}
}

// openSelf opens this executable, which is also the agent.
func openSelf() (f *os.File, size int64, err error) {
	self, err := os.Executable()
	if err == nil {
		f, size, err = openSized(self)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("cannot read the agent: %w", err)
	}
	return f, size, nil
}

// platformHint is empty for this platform. For another, it explains a failure to start the agent.
func platformHint(theirs string) string {
	if theirs == ownPlatform {
		return ""
	}
	return fmt.Sprintf(" (architecture mismatch: the host is %s and this gompirun is %s, so it needs one of its own on its PATH)", theirs, ownPlatform)
}

// platformOf turns the output of uname -sm into Go's names.
func platformOf(uname string) string {
	system, machine, _ := strings.Cut(strings.ToLower(strings.TrimSpace(uname)), " ")
	names := map[string]string{"x86_64": "amd64", "aarch64": "arm64", "i686": "386", "armv7l": "arm", "loongarch64": "loong64"}
	return system + "/" + cmp.Or(names[machine], machine)
}
