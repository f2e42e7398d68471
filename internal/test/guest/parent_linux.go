package guest

import (
	"os/exec"
	"syscall"
)

// endWithParent keeps a guest from outliving a test that is killed.
func endWithParent(c *exec.Cmd) { c.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
