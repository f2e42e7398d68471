package launcher

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/gompi/gompi/launcher/internal/control"
)

// This file has the two ends of a login that an agent makes for the launcher.

// loginForLauncher implements control.LoginFunc in an agent. It tries once, since the launcher tries next.
func loginForLauncher(ctx context.Context, l *control.Login, s *control.Setup) (io.ReadWriteCloser, func() control.LoginEnd, error) {
	c, platform, err := tryLogin(ctx, l, time.Now().Add(l.Limit))
	if err != nil {
		return nil, nil, err
	}
	defer context.AfterFunc(ctx, c.closePipes)()
	var stream io.ReadWriteCloser
	if err = copyAgent(c, platform, l); err == nil {
		stream, err = c.introduce(s)
	}
	if err != nil {
		c.closePipes()
		return nil, nil, err
	}
	return stream, func() control.LoginEnd {
		<-c.exited
		return control.LoginEnd{Reason: c.exitReason(), WithAgent: c.endedWithAgent()}
	}, nil
}

// loginByParent is what the launcher knows of the command with which another agent has started one.
type loginByParent struct {
	agentEnded chan struct{}

	mu     sync.Mutex
	reason string
}

// child stands for that command.
func (l *loginByParent) child() *child {
	c := &child{name: "the agent", exited: l.agentEnded, exitDeadline: newExitDeadline()}
	c.reason = func() string {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.reason
	}
	return c
}

// ended takes the parent's report.
func (l *loginByParent) ended(end *control.LoginEnd) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reason == "" && end.Reason != "" {
		l.reason = end.Reason
		if end.WithAgent {
			close(l.agentEnded)
		}
	}
}
