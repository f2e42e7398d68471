package main

import (
	"fmt"
	"os"

	"github.com/gompi/gompi/internal/bootstrap"
)

// reducerFlag is the only argument of a gompirun that is to be a reducer.
const reducerFlag = "--gompi-reducer"

// reducerMain runs until the agent ends it, which it does when the ranks have ended.
func reducerMain() {
	client, err := bootstrap.Join()
	if err == nil && client.Job().Rank < client.Job().Size {
		err = fmt.Errorf("%s is for gompirun's own use; see --reducers", reducerFlag)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "gompirun:", err)
		os.Exit(1)
	}
	if err := serveReducer(client); err != nil {
		client.Abort(1, err.Error())
	}
	_ = client.Finalize() // the agent reports a link that broke
}

// serveReducer takes part in the job's fences.
func serveReducer(client bootstrap.Client) error {
	for {
		if err := client.Fence(); err != nil {
			return err
		}
	}
}
