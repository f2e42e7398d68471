package exchange

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/base/setting"
)

// memoryStore is one rank's view of a process manager that passes one barrier. It counts the requests.
type memoryStore struct {
	values   *sync.Map
	barrier  *sync.WaitGroup
	rank     int
	requests int
}

func (s *memoryStore) Put(key string, value []byte) error {
	s.requests++
	s.values.Store(fmt.Sprint(s.rank, key), value)
	return nil
}

func (s *memoryStore) Barrier() error {
	s.requests++
	s.barrier.Done()
	s.barrier.Wait()
	return nil
}

func (s *memoryStore) Get(rank int, key string) ([]byte, error) {
	s.requests++
	if value, ok := s.values.Load(fmt.Sprint(rank, key)); ok {
		return value.([]byte), nil
	}
	return nil, fmt.Errorf("rank %d has not put %s", rank, key)
}

func (s *memoryStore) Abort(int, string) {}
func (s *memoryStore) Finalize() error   { return nil }

// exchangeValues has a rank check every peer's value, and reports whether its table was a shared file.
func exchangeValues(c *Client) (shared bool, err error) {
	job := c.Job()
	value := func(rank int) []byte { return append(fmt.Append(nil, rank), job.Secret[:]...) }
	_ = c.Put("other", nil)
	_ = c.Put("key", value(job.Rank))
	if err := c.Fence(); err != nil {
		return false, err
	}
	table, err := c.Exchange.Allgather(value(job.Rank))
	if err != nil {
		return false, err
	}
	defer table.Close()
	if err := c.Fence(); err != nil {
		return false, err
	}
	for rank := range job.Size {
		if got, err := c.Get(rank, "key"); err != nil || !bytes.Equal(got, value(rank)) {
			return false, fmt.Errorf("the value of rank %d is %q: %w", rank, got, err)
		}
	}
	return table.Shared(), c.Finalize()
}

// Open MPI's server may never answer the fence of a client that has connected again.
func TestAKeptTreeJoinsAgainWithoutItsStore(t *testing.T) {
	const size, joins = 20, 3 // which makes a tree of three levels
	settings := &setting.Settings{Iface: "lo", JoinTimeout: time.Minute, FailureTimeout: time.Minute}
	var values, secrets sync.Map
	var barrier, ranks sync.WaitGroup
	barrier.Add(size)
	for rank := range size {
		ranks.Go(func() {
			client, err := join(&memoryStore{values: &values, barrier: &barrier, rank: rank}, "k", rank, size, nil, settings)
			if err != nil {
				t.Error(err)
				return
			}
			defer client.Exchange.(*tree).close()
			rejoin, later := client.KeepTree(), new(memoryStore)
			for n := 1; err == nil; n++ {
				secrets.Store(client.Job().Secret, true)
				if _, err = exchangeValues(client); err != nil || n == joins {
					break
				}
				client, err = rejoin(later)
			}
			if err != nil || later.requests > 0 {
				t.Errorf("rank %d has made %d more requests, and has the error %v", rank, later.requests, err)
			}
		})
	}
	ranks.Wait()
	distinct := 0
	for range secrets.Range {
		distinct++
	}
	if distinct != joins {
		t.Errorf("%d joins have had %d secrets", joins, distinct)
	}
}

func TestRequestsDoNotGrowWithTheJob(t *testing.T) {
	settings := &setting.Settings{Iface: "lo", JoinTimeout: time.Minute, FailureTimeout: time.Minute}
	for _, c := range []struct{ size, nodes int }{{1, 1}, {3, 0}, {40, 1}, {40, 40}, {200, 3}} {
		var placed []int
		for rank := 0; c.nodes > 0 && rank < c.size; rank++ {
			placed = append(placed, rank%c.nodes)
		}
		var values sync.Map
		var barrier, ranks sync.WaitGroup
		barrier.Add(c.size)
		requests := make([]int, c.size)
		for rank := range c.size {
			ranks.Go(func() {
				s := &memoryStore{values: &values, barrier: &barrier, rank: rank}
				client, err := join(s, "k", rank, c.size, placed, settings)
				if err != nil {
					t.Error(err)
					return
				}
				if placed != nil && !slices.Equal(client.Job().Node, placed) {
					t.Errorf("the nodes are %v", client.Job().Node)
				}
				shared, err := exchangeValues(client)
				long := c.size*len(client.Job().Secret) > os.Getpagesize()
				if err != nil || shared != (long && runtime.GOOS == "linux") {
					t.Errorf("rank %d of %d: the table's sharing is %v: %v", rank, c.size, shared, err)
				}
				requests[rank] = s.requests
			})
		}
		ranks.Wait()
		if most := slices.Max(requests); most > 4 {
			t.Errorf("one of %d ranks on %d nodes made %d requests", c.size, c.nodes, most)
		}
	}
}
