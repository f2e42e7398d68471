package bootstrap

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

// KVS is a rank's view of the job's key-value store, and implements Put and Get
// for a Client. At each fence the client sends the result of TakePuts, and passes
// the table of what all peers have sent to AddTable.
//
// Get reads only memory. So it never waits for another process, and finds the
// values of a peer that has died since.
type KVS struct {
	mu     sync.Mutex
	puts   map[string][]byte
	tables []*SharedTable // by fence
	// These are reused by each Get.
	entry   bytes.Reader
	decoder *msgpack.Decoder
}

// Put implements Client.
func (s *KVS) Put(key string, value []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.puts == nil {
		s.puts = map[string][]byte{}
	}
	s.puts[key] = bytes.Clone(value)
	return nil
}

// Get implements Client. The value from the latest fence wins.
func (s *KVS) Get(rank int, key string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range slices.Backward(s.tables) {
		entry, err := t.Table.Entry(rank)
		var value []byte
		found := false
		if len(entry) > 0 {
			value, found, err = s.find(entry, key)
		}
		if err != nil {
			return nil, fmt.Errorf("reading %q of rank %d: %w", key, rank, err)
		}
		if found {
			return bytes.Clone(value), nil // the table may be unmapped
		}
	}
	return nil, fmt.Errorf("rank %d has not published %q", rank, key)
}

// find looks a key up in a result of EncodePuts, without the allocations of DecodePuts.
func (s *KVS) find(entry []byte, key string) (value []byte, found bool, err error) {
	s.entry.Reset(entry[min(len(entry), numberSize):]) // after the frame's length
	if s.decoder == nil {
		s.decoder = msgpack.NewDecoder(&s.entry)
	}
	next := func() ([]byte, error) {
		n, err := s.decoder.DecodeBytesLen()
		if err != nil || n < 0 {
			return nil, err
		}
		if n > s.entry.Len() {
			return nil, io.ErrUnexpectedEOF
		}
		field := entry[len(entry)-s.entry.Len():][:n]
		_, err = s.entry.Seek(int64(n), io.SeekCurrent)
		return field, err
	}
	pairs, err := s.decoder.DecodeMapLen()
	for ; err == nil && pairs > 0 && !found; pairs-- {
		var name []byte
		if name, err = next(); err == nil {
			value, err = next()
		}
		found = string(name) == key
	}
	return value, found, err
}

// TakePuts encodes and forgets what was put since the last call.
func (s *KVS) TakePuts() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	puts := s.puts
	s.puts = nil
	return EncodePuts(puts)
}

// AddTable takes over the result of a fence: each peer's TakePuts.
func (s *KVS) AddTable(t *SharedTable) {
	t.CloseFile()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(t.Table) > 0 {
		s.tables = append(s.tables, t)
	}
}

// DropTables forgets the results of all fences.
func (s *KVS) DropTables() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tables {
		t.Close()
	}
	s.tables = nil
}
