// Package join detects how this process was started and returns the matching
// bootstrap.Client. It owns the order in which the launchers' environment
// variables are tried, hides them from the rank's children afterwards, and
// remembers how to join again. It speaks no protocol itself.
package join

import (
	"errors"
	"os"
	"sync"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/bootstrap/agentclient"
	"github.com/gompi/gompi/internal/launcher/bootstrap/inprocess"
	"github.com/gompi/gompi/internal/launcher/bootstrap/pmiclient"
)

// A joiner joins one job, each time that it is called.
type joiner func() (bootstrap.Client, error)

// processJoiner keeps what the environment said, which joining changes.
var processJoiner = sync.OnceValues(detect)

// Join connects this process to whatever started it: gompirun's agent or another
// launcher. With neither, the process is a singleton, a world of one rank.
// Processes that the caller starts afterwards do not inherit its rank.
//
// It may be called again after the client's Finalize, but not concurrently.
func Join() (bootstrap.Client, error) {
	join, err := processJoiner()
	if err != nil {
		return nil, err
	}
	return join()
}

// ExpectRejoin says that this process may call Join again after a Finalize. Under PMI
// that has to be known beforehand.
func ExpectRejoin() { pmiclient.FinalizeAtExit() }

func detect() (joiner, error) {
	if text := os.Getenv(bootstrap.TokenVariable); text != "" {
		return agentJoiner(text)
	}
	external, err := detectExternal(os.Getenv)
	switch {
	case err != nil:
		return nil, err
	case external != nil:
		return func() (bootstrap.Client, error) { return joinExternal(external) }, nil
	}
	return joinAlone, nil
}

// joinAlone makes a world of one. Its rank has the process to itself, and may meet other processes later.
func joinAlone() (bootstrap.Client, error) {
	c := inprocess.Clients(1, 1)[0]
	c.Job().InProcess = nil
	return c, nil
}

func agentJoiner(text string) (joiner, error) {
	token, err := bootstrap.ParseToken(text)
	if err != nil {
		return nil, err
	}
	os.Unsetenv(bootstrap.TokenVariable)
	hideFromChildren()
	reducers := false
	return func() (bootstrap.Client, error) {
		if reducers { // they know only the ranks' first addresses
			return nil, errors.New("a job with --reducers cannot be joined again: keep one session open, or use mpi.Main, for as long as the program needs MPI")
		}
		c, err := agentclient.Dial(token, os.Exit)
		reducers = err == nil && c.Job().Reducers > 0
		return c, err
	}, nil
}
