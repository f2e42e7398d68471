// Pool is a manager whose workers come and go with the length of its queue.
//
//	gompirun -np 1 ./examples/pool -workers 4
//
// Tasks arrive in bursts. The manager spawns a worker for every few that wait, and
// lets a worker go when there is nothing left for it to do.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/big"
	"os"
	"slices"

	"github.com/gompi/gompi/mpi"
)

const (
	tasksPerWorker = 4
	taskSize       = 10_000
	stop           = -1 // in place of a task
)

// bursts gives the number of tasks that arrive each time the queue has run empty.
var bursts = []int{4, 16, 8}

func main() {
	most := flag.Int("workers", 4, "the most workers at a time")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		if manager := world.Parent(); manager != nil {
			return work(manager)
		}
		if world.Size() != 1 || *most < 1 {
			return errors.New("run it with -np 1, and at least one of -workers")
		}
		return (&pool{self: world, most: *most}).manage()
	})
}

// work counts the primes of one task after another.
func work(manager *mpi.Comm) error {
	for task := []int{0}; ; {
		if _, err := mpi.Recv(manager, task, 0, 0); err != nil || task[0] == stop {
			return err
		}
		primes := 0
		for n := max(task[0]*taskSize, 2); n < (task[0]+1)*taskSize; n++ {
			if big.NewInt(int64(n)).ProbablyPrime(0) {
				primes++
			}
		}
		if err := mpi.Send(manager, []int{primes}, 0, 0); err != nil {
			return err
		}
	}
}

// pool is the manager's state. Each worker is a job of its own, so that it can leave alone.
type pool struct {
	self    *mpi.Comm
	most    int
	workers []*worker
	// The queue holds the tasks from next up to arrived.
	next, arrived int
}

// A worker always has a task, whose result is on its way.
type worker struct {
	comm    *mpi.Comm
	result  []int
	pending *mpi.Request
}

func (p *pool) manage() error {
	primes := 0
	for _, burst := range bursts {
		p.arrived += burst
		if err := p.grow(); err != nil {
			return err
		}
		fmt.Printf("%d tasks have arrived, and the pool has grown to %d\n", burst, len(p.workers))
		for len(p.workers) > 0 {
			found, err := p.collect()
			if err != nil {
				return err
			}
			primes += found
		}
		fmt.Println("The queue is empty, and so is the pool")
	}
	fmt.Printf("There are %d primes below %d\n", primes, p.arrived*taskSize)
	return nil
}

// grow spawns the workers that the queue calls for.
func (p *pool) grow() error {
	for wanted := min((p.arrived-p.next+tasksPerWorker-1)/tasksPerWorker, p.most); len(p.workers) < wanted; {
		comm, err := p.self.Spawn(1, os.Args[:1], 0)
		if err != nil {
			return err
		}
		w := &worker{comm: comm, result: []int{0}}
		p.workers = append(p.workers, w)
		if err := p.assign(w); err != nil {
			return err
		}
	}
	return nil
}

func (p *pool) assign(w *worker) error {
	task := []int{p.next}
	p.next++
	w.pending = mpi.Irecv(w.comm, w.result, 0, 0)
	return mpi.Send(w.comm, task, 0, 0)
}

// collect returns the next result. Its worker gets another task, or leaves the pool.
func (p *pool) collect() (primes int, err error) {
	var pending []*mpi.Request
	for _, w := range p.workers {
		pending = append(pending, w.pending)
	}
	i, _, err := mpi.WaitAny(pending...)
	if err != nil {
		return 0, err
	}
	w := p.workers[i]
	if primes = w.result[0]; p.next < p.arrived {
		return primes, p.assign(w)
	}
	p.workers = slices.Delete(p.workers, i, i+1)
	// Once the communicator is freed, the worker can finalize, and its slot is free again.
	return primes, cmp.Or(mpi.Send(w.comm, []int{stop}, 0, 0), w.comm.Free())
}
