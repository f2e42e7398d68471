// Gups measures random updates of a table that is spread over all PEs, after the
// RandomAccess test of the HPC Challenge. Each update is an atomic exclusive or,
// so making them all a second time must restore the table exactly.
//
//	gompirun -np 4 ./examples/gups -bits 22
package main

import (
	"flag"
	"fmt"
	"math/rand/v2"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/shmem"
)

func main() {
	bits := flag.Int("bits", 18, "each PE holds 2 to this power words, and makes four times as many updates")
	flag.Parse()
	shmem.Main(func(team *shmem.Team) error { return gups(team, *bits) })
}

func gups(team *shmem.Team, bits int) error {
	if bits < 0 || bits > 36 {
		return fmt.Errorf("-bits is %d, and must be from 0 to 36", bits)
	}
	table, err := shmem.Alloc[uint64](team, 1<<bits)
	if err != nil {
		return err
	}
	local, first := table.Local(), team.PE()<<bits
	for i := range local {
		local[i] = uint64(first + i)
	}

	// pass makes this PE's updates, and counts the words of the whole table that
	// then differ from their index.
	updates := 4 << bits
	pass := func() (seconds float64, changed int, err error) {
		if err := team.Barrier(); err != nil {
			return 0, 0, err
		}
		start, random := mpi.Wtime(), rand.NewPCG(1, uint64(team.PE()))
		for range updates {
			v := random.Uint64()
			if err := table.Update(v, int(v>>bits%uint64(team.Size())), int(v&(1<<bits-1)), mpi.BXor); err != nil {
				return 0, 0, err
			}
		}
		if err := team.Barrier(); err != nil {
			return 0, 0, err
		}
		seconds = mpi.Wtime() - start
		count := []int{0}
		for i, word := range local {
			if word != uint64(first+i) {
				count[0]++
			}
		}
		err = shmem.Reduce(team, count, count, mpi.Sum)
		return seconds, count[0], err
	}

	seconds, changed, err := pass()
	if err != nil {
		return err
	}
	_, wrong, err := pass()
	if err != nil {
		return err
	}
	if changed == 0 || wrong != 0 {
		return fmt.Errorf("the updates changed %d words, and repeating them left %d wrong", changed, wrong)
	}
	if total := updates * team.Size(); team.PE() == 0 {
		fmt.Printf("%d updates of %d words on %d PEs in %.3f s: %.4f GUPS\n", total, team.Size()<<bits, team.Size(), seconds, float64(total)/seconds/1e9)
		fmt.Println("Verification successful")
	}
	return table.Free()
}
