// Command gompi-pmix lets a gompi program join a job that was started through PMIx, as by
// srun --mpi=pmix or Open MPI's mpirun. Each rank starts one by itself, so it only has to be on
// the PATH. See docs/schedulers.md.
//
// It loads the site's libpmix, without cgo, and makes the calls that its rank asks for. It
// knows nothing of what the ranks exchange.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/gompi/gompi/internal/launcher/bootstrap/exchange"
	"github.com/gompi/gompi/internal/launcher/bootstrap/pmixclient"
	"github.com/gompi/gompi/internal/launcher/frame"
)

func main() {
	if len(os.Args) != 2 || os.Args[1] != pmixclient.HelperFlag {
		os.Exit(describe())
	}
	// The launcher's signals are for the rank, which may go on for long after one. If this
	// process ended first, the PMIx server would take the rank for dead.
	signal.Ignore(syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU, syscall.SIGPIPE)
	ending := make(chan os.Signal, 1)
	signal.Notify(ending, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	syscall.CloseOnExec(3)
	rank := os.NewFile(3, "rank")

	greeting := &pmixclient.Greeting{Version: pmixclient.Version}
	c, err := connect(greeting)
	if err != nil {
		greeting.Error = err.Error()
	}
	_ = frame.Write(rank, greeting) // serve finds that the rank has ended
	if err != nil {
		os.Exit(1)
	}
	serve(c, rank)
	if len(ending) == 0 { // else the launcher is ending the job, and knows why
		cause := fmt.Sprintf("rank %d on %s ended without calling Finalize", greeting.Rank, exchange.HostName())
		fmt.Fprintln(os.Stderr, "gompi:", cause)
		_ = c.abort(1, cause) // a launcher that is gone has ended the job
	}
	os.Exit(1)
}

// describe is what a user sees who runs the command.
func describe() (exitCode int) {
	fmt.Println("gompi-pmix is started by the ranks of a job under srun --mpi=pmix or Open MPI's mpirun. It only has to be on their PATH.")
	lib, err := load()
	if err != nil {
		fmt.Fprintln(os.Stderr, "gompi-pmix:", err)
		return 1
	}
	fmt.Printf("Here it would use %s: %s\n", lib.name, lib.version())
	return 0
}

// connect joins the PMIx server, and fills in the greeting.
func connect(g *pmixclient.Greeting) (*client, error) {
	lib, err := load()
	if err != nil {
		return nil, err
	}
	c, err := lib.connect()
	if err != nil {
		return nil, err
	}
	g.Rank = int(c.self.rank)
	if g.Size, err = c.number(rankWildcard, keyJobSize, nil); err != nil {
		return nil, err
	}
	if g.Rank >= g.Size {
		return nil, fmt.Errorf("the PMIx server says that this is rank %d of %d", g.Rank, g.Size)
	}
	g.App, _ = c.number(c.self.rank, keyAppNumber, localOnly) // without it, the job has one program
	g.Nodes = nodes(c, g.Size)
	return c, nil
}

// nodes numbers the ranks' hosts, from what the server has told every client at the start.
func nodes(c *client, size int) []int {
	node, numbers := make([]int, size), map[string]int{}
	for rank := range node {
		host, err := c.text(uint32(rank), keyHostName)
		if err != nil {
			return nil
		}
		if _, known := numbers[host]; !known {
			numbers[host] = len(numbers)
		}
		node[rank] = numbers[host]
	}
	return node
}

// serve makes the rank's calls, and returns if the rank ends without Finalize or Abort. It goes on
// reading during a call, so that it sees either of those in a fence that will never end.
func serve(c *client, rank io.ReadWriter) {
	for {
		request, err := frame.Read[pmixclient.Request](rank)
		if err != nil {
			return
		}
		answer := func() {
			var reply pmixclient.Reply
			var err error
			if reply.Value, err = perform(c, request); err != nil {
				reply.Error = err.Error()
			}
			_ = frame.Write(rank, &reply) // the next read fails too
		}
		if request.Call == pmixclient.Finalize || request.Call == pmixclient.Abort {
			answer()
			if request.Call == pmixclient.Abort {
				_, _ = io.Copy(io.Discard, rank) // the server is not to lose this client before the rank has ended
			}
			os.Exit(0)
		}
		go answer()
	}
}

func perform(c *client, r *pmixclient.Request) ([]byte, error) {
	switch r.Call {
	case pmixclient.Put:
		return nil, c.put(r.Key, r.Value)
	case pmixclient.Fence:
		return nil, c.fence()
	case pmixclient.Get:
		return c.bytes(uint32(r.Rank), r.Key)
	case pmixclient.Abort:
		return nil, c.abort(r.Code, string(r.Value))
	case pmixclient.Finalize:
		return nil, c.finalize()
	}
	return nil, errors.New("gompi-pmix does not know this call")
}
