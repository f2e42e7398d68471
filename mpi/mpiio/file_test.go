package mpiio_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/gompi/gompi/mpi"
	"github.com/gompi/gompi/mpi/mpiio"
	"github.com/gompi/gompi/mpi/mpitest"
)

var scenarios = flag.Int("scenarios", 40, "random scenarios for each placement of the ranks")

const createMode = mpiio.Create | mpiio.ReadWrite

// A scenario gives each byte of a period to a rank or to none. All ranks draw the same.
type scenario struct {
	owners     []int
	disp       int
	counts     []int // of the bytes that each rank moves
	skips      []int // the offset at which it starts
	hints      mpiio.Hints
	collective bool
	spread     bool // in memory
}

func drawScenario(random *rand.Rand, ranks int) scenario {
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	s := scenario{disp: random.IntN(100), collective: random.IntN(4) > 0, spread: random.IntN(2) > 0}
	longest, gaps := 1<<random.IntN(8), random.IntN(2)
	for range 1 + random.IntN(12) {
		s.owners = append(s.owners, slices.Repeat([]int{random.IntN(ranks + gaps)}, 1+random.IntN(longest))...)
	}
	for rank := range ranks {
		count := random.IntN(600)
		if !slices.Contains(s.owners, rank) || random.IntN(8) == 0 {
			count = 0
		}
		s.counts, s.skips = append(s.counts, count), append(s.skips, random.IntN(50))
	}
	s.hints = mpiio.Hints{
		"cb_buffer_size": pick("200", "1000", "4096", "16777216"), "cb_nodes": pick("1", "2", "3", "8"),
		"ind_rd_buffer_size": pick("1", "97", "4096"), "ind_wr_buffer_size": pick("1", "97", "4096"),
		"romio_ds_read": pick("automatic", "enable", "disable"), "romio_ds_write": pick("automatic", "enable"),
		"romio_cb_read": pick("automatic", "enable", "disable"), "romio_cb_write": pick("automatic", "enable"),
	}
	return s
}

// positions returns where a rank's bytes go.
func (s *scenario) positions(rank int) (positions []int) {
	for i := 0; s.counts[rank] > 0 && len(positions) < s.skips[rank]+s.counts[rank]; i++ {
		if s.owners[i%len(s.owners)] == rank {
			positions = append(positions, s.disp+i)
		}
	}
	return positions[len(positions)-s.counts[rank]:]
}

func (s *scenario) layout(rank int) mpiio.Layout {
	var displs []int
	for i, owner := range s.owners {
		if owner == rank {
			displs = append(displs, i)
		}
	}
	return mpiio.Indexed(nil, displs, len(s.owners))
}

// memory returns a View of n bytes, and the places of those in its slice.
func (s *scenario) memory(n int) (v mpi.View[byte], at func(i int) *byte) {
	step := 1
	if s.spread {
		step = 3
	}
	buf := make([]byte, n*step)
	return mpi.Vector(buf, n, 1, step), func(i int) *byte { return &buf[i*step] }
}

func (s *scenario) run(c *mpi.Comm, path string, random *rand.Rand) {
	me, want := c.Rank(), bytes.Repeat([]byte{0xee}, random.IntN(1000))
	if me == 0 {
		succeed(os.WriteFile(path, want, 0o666))
	}
	f := must(mpiio.Open[byte](c, path, mpiio.ReadWrite, s.hints))
	succeed(f.SetView(int64(s.disp), s.layout(me)))
	read, write := f.ReadAt, f.WriteAt
	if s.collective {
		read, write = f.ReadAtAll, f.WriteAtAll
	}
	for rank := range c.Size() {
		for _, position := range s.positions(rank) {
			want = append(want, make([]byte, max(position+1-len(want), 0))...)
			want[position] = byte(1 + (position*7+rank)%199)
		}
	}
	mine := s.positions(me)
	out, at := s.memory(len(mine))
	for i, position := range mine {
		*at(i) = want[position]
	}
	same("bytes written", must(write(out, int64(s.skips[me]))), len(mine))
	succeed(c.Barrier())
	same("the file", must(os.ReadFile(path)), want)

	size := len(want) - random.IntN(len(want)+1)/2
	succeed(f.SetSize(int64(size)))
	present, _ := slices.BinarySearch(mine, size)
	in, at := s.memory(len(mine))
	n, err := read(in, int64(s.skips[me]))
	same("bytes read", n, present)
	same(fmt.Sprint("the end of the file, with the error ", err), errors.Is(err, io.EOF), present < len(mine))
	for i, position := range mine {
		if i >= present {
			want[position] = 0
		}
		same("a byte read", *at(i), want[position])
	}
	succeed(f.Close())
}

func TestRandomViewsAgainstAModel(t *testing.T) {
	for name, options := range map[string][]mpitest.Option{
		"one node": nil, "two nodes": {mpitest.VirtualNodes(2)}, "no shared memory": {mpitest.Setting("GOMPI_LANES", "tcp")},
	} {
		t.Run(name, func(t *testing.T) {
			path := tempPath(t)
			mpitest.Run(t, 4, func(c *mpi.Comm) error {
				for seed := range uint64(*scenarios) {
					random := rand.New(rand.NewPCG(seed, uint64(len(name))))
					s := drawScenario(random, c.Size())
					s.run(c, path, random)
				}
				return nil
			}, options...)
		})
	}
}

// All ranks name the same bytes, so an aggregator serves them in several batches.
func TestCollectivesThatOverlap(t *testing.T) {
	path := tempPath(t)
	mpitest.Run(t, 4, func(c *mpi.Comm) error {
		f := must(mpiio.Open[int32](c, path, createMode, mpiio.Hints{"cb_buffer_size": "512", "cb_nodes": "1"}))
		want, got := valuesOf(mpiio.Part{Global: []int{999}, Start: []int{0}, Size: []int{999}}, number[int32]), make([]int32, 999)
		must(f.WriteAtAll(mpi.ViewOf(want), 0))
		must(f.ReadAtAll(mpi.ViewOf(got), 0))
		same("the elements", got, want)
		return f.Close()
	}, mpitest.VirtualNodes(4))
}

// The file is sparse. Rounds must skip the gaps, or this would take a million of them.
func TestFarBeyondFourGiB(t *testing.T) {
	const stride = 1 << 35
	path := tempPath(t)
	mpitest.Run(t, 3, func(c *mpi.Comm) error {
		f := must(mpiio.Open[int64](c, path, createMode|mpiio.DeleteOnClose, nil))
		succeed(f.SetView(int64(8*c.Rank()), mpiio.Strided(1, stride)))
		want, got := []int64{1, 2, int64(c.Rank()), 4}, make([]int64, 4)
		must(f.WriteAll(mpi.ViewOf(want)))
		same("the size", must(f.Size()), 3*8*stride+3*8)
		same("a byte offset", must(f.ByteOffset(2)), int64(2*8*stride+8*c.Rank()))
		same("the end", must(f.Seek(0, io.SeekEnd)), 4)
		for _, read := range []func(mpi.View[int64], int64) (int, error){f.ReadAt, f.ReadAtAll} {
			clear(got)
			must(read(mpi.ViewOf(got), 0))
			same("the elements", got, want)
		}
		succeed(f.Close())
		failsWith(errorOf(os.Stat(path)), fs.ErrNotExist)
		return nil
	})
}

func TestPointers(t *testing.T) {
	const each = 50
	path := tempPath(t)
	mpitest.Run(t, 4, func(c *mpi.Comm) error {
		me, f := int32(c.Rank()), must(mpiio.Open[int32](c, path, createMode, nil))
		must(f.WriteOrdered(mpi.ViewOf(slices.Repeat([]int32{me}, c.Rank()))))
		var requests []*mpi.Request
		for i := range int32(each) {
			requests = append(requests, f.IwriteShared(mpi.ViewOf([]int32{100 + me*each + i})))
		}
		succeed(mpi.WaitAll(requests...))
		succeed(f.Sync())
		same("the shared offset", must(f.SharedOffset()), 6+4*each)

		all := make([]int32, 7+4*each)
		n, err := f.Read(mpi.ViewOf(all))
		failsWith(err, io.EOF)
		same("the offset after a short read", must(f.Seek(0, io.SeekCurrent)), int64(n))
		same("the ordered part", all[:6], []int32{1, 2, 2, 3, 3, 3})
		for i, value := range slices.Sorted(slices.Values(all[6:n])) {
			same("an element of the shared part", value, int32(100+i))
		}
		failsWith(errorOf(f.Seek(-1, io.SeekStart)), mpi.ErrArg)

		same("the shared offset", must(f.SeekShared(-int64(n), io.SeekEnd)), 0)
		mine := make([]int32, me)
		same("the count", must(f.IreadOrdered(mpi.ViewOf(mine)).Wait()).Count, len(mine))
		same("the ordered read", mine, slices.Repeat([]int32{me}, len(mine)))
		succeed(f.Close())

		f = must(mpiio.Open[int32](c, path, mpiio.WriteOnly|mpiio.Append, nil))
		same("the pointers", []int64{must(f.Seek(0, io.SeekCurrent)), must(f.SharedOffset())}, []int64{int64(n), int64(n)})
		return f.Close()
	}, mpitest.VirtualNodes(2))
}

// A pending collective must hold up neither an independent call nor a message.
func TestNonblockingCollectivesKeepTheirOrder(t *testing.T) {
	path := tempPath(t)
	mpitest.Run(t, 3, func(c *mpi.Comm) error {
		f := must(mpiio.Open[int](c, path, createMode, nil))
		succeed(f.SetView(int64(8*c.Rank()), mpiio.Strided(1, c.Size())))
		if c.Rank() > 0 {
			must(mpi.Recv(c, []int{0}, 0, 0))
		}
		got := make([]int, 6)
		first, second := f.IwriteAll(mpi.ViewOf([]int{1, 2})), f.IwriteAll(mpi.ViewOf([]int{3, c.Rank()}))
		read := f.IreadAtAll(mpi.ViewOf(got), 0)
		must(f.WriteAt(mpi.ViewOf([]int{5}), 4))
		for rank := 1; c.Rank() == 0 && rank < c.Size(); rank++ {
			succeed(mpi.Send(c, []int{0}, rank, 0))
		}
		succeed(mpi.WaitAll(first, second))
		if count := must(read.Wait()).Count; count < 4 || count > 5 {
			return fmt.Errorf("read %d elements", count)
		}
		same("the elements", got[:4], []int{1, 2, 3, c.Rank()})
		return f.Close()
	})
}

func TestAtomicWritesDoNotMix(t *testing.T) {
	path := tempPath(t)
	mpitest.Run(t, 3, func(c *mpi.Comm) error {
		f := must(mpiio.Open[byte](c, path, createMode, mpiio.Hints{"romio_ds_read": "disable"}))
		succeed(f.SetView(0, mpiio.Strided(1, 2)))
		succeed(f.SetAtomic(true))
		got := make([]byte, 100)
		for range 10 {
			must(f.WriteAt(mpi.ViewOf(bytes.Repeat([]byte{byte(c.Rank())}, len(got))), 0))
			must(f.ReadAt(mpi.ViewOf(got), 0))
			same("the bytes", got, bytes.Repeat(got[:1], len(got)))
		}
		return f.Close()
	})
}

func TestHints(t *testing.T) {
	path := tempPath(t)
	mpitest.Run(t, 6, func(c *mpi.Comm) error {
		failsWith(errorOf(mpiio.Open[byte](c, path, createMode, mpiio.Hints{"cb_nodes": "many"})), mpi.ErrArg, "cb_nodes")
		f := must(mpiio.Open[byte](c, path, createMode, mpiio.Hints{"file_perm": "0600", "cb_buffer_size": strconv.Itoa(1000 + c.Rank())}))
		same("the permissions", must(os.Stat(path)).Mode().Perm(), 0o600)
		hints := f.Hints()
		same("the hints", []string{hints["cb_buffer_size"], hints["cb_nodes"]}, []string{"1000", "4"})
		succeed(f.SetHints(mpiio.Hints{"cb_config_list": "*:*"}))
		same("the aggregators", f.Hints()["cb_nodes"], "6")
		hints = f.Hints()
		succeed(f.SetHints(hints))
		same("the hints after a round trip", f.Hints(), hints)
		succeed(f.Preallocate(5000))
		same("the size", must(f.Size()), 5000)
		return f.Close()
	}, mpitest.VirtualNodes(2))
}

func TestOneRanksErrorReachesAll(t *testing.T) {
	path := tempPath(t)
	mpitest.Run(t, 3, func(c *mpi.Comm) error {
		last := c.Rank() == 2
		own := map[bool]string{false: path, true: path + ".missing/data"}[last]
		failsWith(errorOf(mpiio.Open[int](c, own, createMode, nil)), fs.ErrNotExist, path+".missing/data", "no such file", "shared file system")
		failsWith(errorOf(mpiio.Open[int](c, path, createMode|mpiio.Exclusive, nil)), fs.ErrExist, path)
		failsWith(errorOf(mpiio.Open[int](c, path, mpiio.Create, nil)), mpi.ErrArg, "mode")
		failsWith(errorOf(mpiio.Open[int](c, path, map[bool]mpiio.Mode{false: createMode, true: mpiio.ReadOnly}[last], nil)), mpi.ErrArg, "different modes")
		failsWith(errorOf(mpiio.Open[string](c, path, createMode, nil)), mpi.ErrType)

		f, one := must(mpiio.Open[int](c, path, mpiio.ReadOnly, nil)), mpi.ViewOf([]int{0})
		offset := map[bool]int64{true: -1}[last]
		failsWith(errorOf(f.ReadAtAll(one, offset)), mpi.ErrArg, "-1")
		failsWith(errorOf(f.IreadAtAll(one, offset).Wait()), mpi.ErrArg, "-1")
		failsWith(errorOf(f.WriteAll(one)), mpi.ErrIO, "only for reading")
		failsWith(f.SetView(0, mpiio.Indexed(nil, []int{1, 2 + 2*int(offset)}, 3)), mpi.ErrIO, "decrease")
		if last {
			failsWith(f.Sync(), mpi.ErrSync, "another collective")
		} else {
			failsWith(errorOf(f.ReadAll(one)), mpi.ErrSync, "another collective")
		}
		succeed(f.Close())
		failsWith(errorOf(f.Read(one)), fs.ErrClosed)
		failsWith(f.Close(), fs.ErrClosed)
		return nil
	})
}

func TestAFullDeviceFailsEveryRank(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /dev/full")
	}
	mpitest.Run(t, 4, func(c *mpi.Comm) error {
		f := must(mpiio.Open[byte](c, "/dev/full", mpiio.WriteOnly, mpiio.Hints{"cb_nodes": "1", "cb_buffer_size": "64"}))
		succeed(f.SetView(int64(c.Rank()), mpiio.Strided(1, c.Size())))
		failsWith(errorOf(f.WriteAll(mpi.ViewOf(make([]byte, 1000)))), syscall.ENOSPC, "/dev/full", "no space")
		return f.Close()
	}, mpitest.VirtualNodes(2))
}

func TestADeathOrAContextEndsACollective(t *testing.T) {
	path := tempPath(t)
	mpitest.Run(t, 3, func(c *mpi.Comm) error {
		ctx, cancel := context.WithCancel(context.Background())
		f := must(mpiio.Open[int](must(c.Dup()).WithContext(ctx), path, createMode, nil))
		defer cancel()
		succeed(c.Barrier())
		if c.Rank() == 0 {
			cancel()
		}
		cause := map[bool]error{true: context.Canceled, false: mpi.ErrRevoked}[c.Rank() == 0]
		failsWith(errorOf(f.WriteAll(mpi.ViewOf([]int{1}))), cause)
		failsWith(f.Close(), cause)

		f = must(mpiio.Open[int](c, path, createMode, nil))
		if _ = c.Barrier(); c.Rank() == 1 {
			mpitest.Die(c)
		}
		failsWith(errorOf(f.IwriteAll(mpi.ViewOf([]int{1})).Wait()), mpi.ErrProcFailed)
		failsWith(f.Close(), mpi.ErrProcFailed)
		return nil
	})
}

func TestNoMethodPanicsOnANilOrZeroFile(t *testing.T) {
	for _, f := range []*mpiio.File[int]{nil, {}} {
		for _, method := range reflect.ValueOf(f).Methods() {
			var arguments []reflect.Value
			for in := range method.Type().Ins() {
				arguments = append(arguments, reflect.Zero(in))
			}
			results := method.Call(arguments)
			switch last := results[len(results)-1].Interface().(type) {
			case *mpi.Request:
				failsWith(errorOf(last.Wait()), fs.ErrInvalid)
			case bool, mpiio.Hints:
			default:
				failsWith(last.(error), fs.ErrInvalid)
			}
		}
	}
	failsWith(errorOf(mpiio.Open[int](nil, tempPath(t), createMode, nil)), mpi.ErrComm)
	failsWith(errorOf(mpiio.Shape(nil, tempPath(t))), mpi.ErrComm)
}

// A call has dozens of rounds. Wherever the death falls, the others get an error and do not hang.
func TestADeathInTheMiddleOfACollective(t *testing.T) {
	for seed := range 4 {
		path := tempPath(t)
		mpitest.Run(t, 4, func(c *mpi.Comm) error {
			f := must(mpiio.Open[byte](c, path, createMode, mpiio.Hints{"cb_buffer_size": "128"}))
			succeed(f.SetView(int64(c.Rank()), mpiio.Strided(1, c.Size())))
			data := mpi.ViewOf(make([]byte, 2000))
			_, err := f.WriteAtAll(data, 0)
			start := []func(mpi.View[byte], int64) *mpi.Request{f.IwriteAtAll, f.IreadAtAll}[seed%2]
			if c.Rank() == seed {
				start(data, 0)
				time.Sleep(time.Duration(seed) * 300 * time.Microsecond)
				mpitest.Die(c)
			}
			for err == nil {
				_, err = start(data, 0).Wait()
			}
			if !errors.Is(err, mpi.ErrProcFailed) {
				failsWith(err, mpi.ErrRevoked)
			}
			same("whether Close fails", f.Close() != nil, true)
			return nil
		}, mpitest.VirtualNodes(2))
	}
}
