// Rank is the program of the tests. Its argument says what it does:
//
//	barrier  passes a barrier
//	hello    also prints its rank and host
//	chatter  prints numbered lines until the file $STOP exists, while the last rank only waits for the others
//	survive  prints numbered lines until a rank has died, then revokes, shrinks and sums
//	capture  is no rank: it copies the packets of its host to its output until its input ends
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gompi/gompi/mpi"
)

func main() {
	if os.Args[1] == "capture" {
		if err := capture(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	mpi.Main(func(world *mpi.Comm) error {
		if err := world.Barrier(); err != nil {
			return err
		}
		switch os.Args[1] {
		case "hello":
			fmt.Println("a greeting from rank", world.Rank(), "on", world.Place().Host)
		case "chatter":
			return chatter(world)
		case "survive":
			return survive(world)
		}
		return nil
	})
}

// count prints numbered lines until done.
func count(world *mpi.Comm, done func() bool) {
	n := 0
	for ; n == 0 || !done(); n++ {
		fmt.Println("line", world.Rank(), n)
		time.Sleep(20 * time.Millisecond)
	}
	fmt.Println("total", world.Rank(), n)
}

func chatter(world *mpi.Comm) error {
	count(world, func() bool {
		_, err := os.Stat(os.Getenv("STOP"))
		return err == nil || world.Rank() == world.Size()-1
	})
	return world.Barrier()
}

func survive(world *mpi.Comm) error {
	count(world, func() bool {
		if world.Rank() == 0 {
			return len(world.Failed()) > 0
		}
		return world.IsRevoked()
	})
	if err := world.Revoke(); err != nil {
		return err
	}
	rest, err := world.Shrink()
	if err != nil {
		return err
	}
	fmt.Println("survivors", rest.Size())
	return errors.Join(rest.Barrier(), rest.Free())
}

func capture() error {
	const everyProtocol = syscall.ETH_P_ALL << 8 // in network order
	fd, err := syscall.Socket(syscall.AF_PACKET, syscall.SOCK_RAW, everyProtocol)
	if err != nil {
		return err
	}
	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_RCVBUFFORCE, 256<<20); err != nil {
		return err
	}
	if err := syscall.SetsockoptTimeval(fd, syscall.SOL_SOCKET, syscall.SO_RCVTIMEO, &syscall.Timeval{Usec: 50e3}); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "capturing")
	var ended atomic.Bool
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		ended.Store(true)
	}()
	for packet := make([]byte, 1<<17); ; {
		last := ended.Load()
		if n, err := syscall.Read(fd, packet); err == nil {
			os.Stdout.Write(packet[:n])
		} else if last && errors.Is(err, syscall.EAGAIN) {
			return nil
		}
	}
}
