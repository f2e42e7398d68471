// Command rank is the program of the tests' jobs. Its first argument is its role.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/mpi"
)

func main() {
	signals := make(chan os.Signal, 16)
	if os.Args[1] == "signals" {
		signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTERM)
	}
	if os.Args[1] == "sessions" {
		fmt.Println(sessionSum(), sessionSum(), sessionSum())
		return
	}
	mpi.Main(func(world *mpi.Comm) error {
		sum := []int{world.Rank()}
		if err := mpi.Allreduce(world, sum, sum, mpi.Sum); err != nil {
			return err
		}
		switch role := os.Args[1]; role {
		case "show": // the host and some variables
			host, _ := os.Hostname()
			line := fmt.Sprintf("%d/%d sum=%d %s", world.Rank(), world.Size(), sum[0], host)
			for _, name := range os.Args[2:] {
				line += " " + os.Getenv(name)
			}
			fmt.Println(line)
		case "nodes":
			node, err := world.SplitNode(0)
			if err != nil {
				return err
			}
			fmt.Println(node.Size(), "ranks share this node")
		case "racks":
			topology, _ := world.Tuning()
			fmt.Printf("%d of %d racks: %s\n", world.Rank(), topology.Racks[0].Groups, (*core.Opaque)(world).Comm().Job.Settings.Rack)
		case "run":
			child := exec.Command(os.Args[2], os.Args[3:]...)
			child.Stdout, child.Stderr = os.Stdout, os.Stderr
			return child.Run()
		case "signals":
			return checkpoint(world.Rank(), signals, os.Args[2])
		default: // the last rank fails in that way, while the others wait
			if world.Rank() == world.Size()-1 {
				fail(world, role)
			}
			time.Sleep(time.Hour)
		}
		return nil
	})
}

// sessionSum joins the job, sums the ranks and leaves.
func sessionSum() int {
	s, err := mpi.Open()
	if err != nil {
		log.Fatal(err)
	}
	sum := []int{s.World().Rank()}
	if err := errors.Join(mpi.Allreduce(s.World(), sum, sum, mpi.Sum), s.Close()); err != nil {
		log.Fatal(err)
	}
	return sum[0]
}

// checkpoint counts SIGUSR1 until SIGUSR2. At SIGTERM it takes its time to write a file in dir.
func checkpoint(rank int, signals <-chan os.Signal, dir string) error {
	fmt.Println("ready")
	for warnings := 0; ; {
		switch <-signals {
		case syscall.SIGUSR1:
			warnings++
			fmt.Println("warned")
		case syscall.SIGUSR2:
			fmt.Printf("warnings=%d\n", warnings)
			return nil
		case syscall.SIGTERM:
			time.Sleep(2 * time.Second) // longer than the default of --kill-after
			fmt.Println("saving")
			time.Sleep(100 * time.Millisecond)
			fmt.Println("saved")
			return os.WriteFile(filepath.Join(dir, fmt.Sprint("saved", rank)), fmt.Appendf(nil, "further signals: %d", len(signals)), 0o600)
		}
	}
}

func fail(world *mpi.Comm, how string) {
	switch how {
	case "abort":
		world.Abort(7)
	case "leave":
		os.Exit(0)
	case "kill":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
}
