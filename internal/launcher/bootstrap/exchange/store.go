package exchange

import (
	"fmt"
	"sync/atomic"
)

// Store is the key-value store of a process manager, such as one that speaks PMI or PMIx.
// Only Abort may be called while another call is under way.
type Store interface {
	// Put publishes a value of this rank. The key is a short word that this rank has not used.
	Put(key string, value []byte) error
	// Barrier returns once every rank has called it. It need not collect the values.
	Barrier() error
	// Get returns what a rank put before the last Barrier.
	Get(rank int, key string) ([]byte, error)
	// Abort ends the other ranks.
	Abort(code int, cause string)
	// Finalize lets this rank exit without ending the others.
	Finalize() error
}

// rounds numbers the keys, which must differ each time that the process joins.
var rounds atomic.Int64

// Join joins a job through its process manager's store. The slice placed gives each rank's node
// according to the process manager, or is nil.
func Join(s Store, rank, size int, placed []int) (*Client, error) {
	return NewClient(&storeExchange{s, size}, rank, placed, nil)
}

type storeExchange struct {
	Store
	size int
}

func (e *storeExchange) Allgather(body []byte) (bodies [][]byte, err error) {
	key := fmt.Sprint("gompi-", rounds.Add(1))
	if err := e.Put(key, body); err != nil {
		return nil, err
	}
	if err := e.Barrier(); err != nil {
		return nil, err
	}
	bodies = make([][]byte, e.size)
	for rank := range bodies {
		if bodies[rank], err = e.Get(rank, key); err != nil {
			return nil, err
		}
	}
	return bodies, nil
}
