package join

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/bootstrap/exchange"
	"github.com/gompi/gompi/internal/launcher/bootstrap/pmiclient"
	"github.com/gompi/gompi/internal/launcher/bootstrap/pmixclient"
	"github.com/gompi/gompi/internal/launcher/bootstrap/tcpstar"
)

// joinedVariable tells a rank's children that the launcher's variables that they
// inherit are not meant for them.
const joinedVariable = "GOMPI_JOINED"

// joinExternal joins a job that gompirun did not start, by a result of detectExternal.
func joinExternal(join func() (*exchange.Client, error)) (bootstrap.Client, error) {
	c, err := join()
	if err != nil {
		return nil, err
	}
	hideFromChildren()
	limitProcs(c.Procs)
	return c, nil
}

// detectExternal returns the function that joins the job which the environment
// describes, or nil if there is none. It fails if the process is one of several
// tasks of an unsupported launcher, rather than let each run as a singleton.
func detectExternal(getenv func(string) string) (func() (*exchange.Client, error), error) {
	several := func(name string) bool {
		n, err := strconv.Atoi(getenv(name))
		return err == nil && n > 1
	}
	switch {
	case getenv(tcpstar.SecretVariable) != "" && getenv("RANK")+getenv("WORLD_SIZE")+getenv("MASTER_ADDR") != "":
		cfg, err := tcpstar.ReadConfig(getenv)
		if err != nil {
			return nil, err
		}
		return cfg.Join, nil
	case getenv("PMI_FD") != "":
		return pmiclient.Joiner(getenv), nil
	case getenv(pmixclient.NamespaceVariable) != "" && !startedAlone(getenv):
		return pmixclient.Joiner(), nil
	case getenv(joinedVariable) != "":
		return nil, nil
	case getenv("PMI_PORT") != "":
		return nil, errors.New("the launcher offers PMI on a port, and only PMI_FD is supported: run mpiexec without -pmi-port")
	case several("WORLD_SIZE") && getenv("RANK") != "" && getenv("MASTER_ADDR") != "":
		return nil, fmt.Errorf("RANK, WORLD_SIZE and MASTER_ADDR describe a job, but %s is not set: give all its ranks one random value", tcpstar.SecretVariable)
	}
	return nil, refuseForeign(getenv)
}

// hideFromChildren keeps this rank's children from joining the job under its
// rank. Variables that programs read, such as RANK, stay.
func hideFromChildren() {
	// Mark the descriptor close-on-exec rather than close it: a wrapper may have
	// closed it already, and the number may now belong to another file.
	if fd, err := strconv.Atoi(os.Getenv("PMI_FD")); err == nil && fd > 2 {
		syscall.CloseOnExec(fd)
	}
	os.Unsetenv("PMI_FD")
	os.Unsetenv(pmixclient.NamespaceVariable)
	os.Unsetenv(tcpstar.SecretVariable)
	os.Setenv(joinedVariable, "1")
}
