package bootstrap

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/gompi/gompi/internal/launcher/frame"
)

// Table holds what each peer has given to one fence. It is read in place, so a rank pays only for
// the entries that it looks up, and the ranks of a node can share one copy (see SharedTable).
//
// It is a list of 32-bit little-endian numbers and then the entries. The first number is the count of
// entries, and each later one says where an entry ends. If all are empty, so is the Table.
type Table []byte

const numberSize = 4

// NewTable packs each peer's entry.
func NewTable(entries [][]byte) (Table, error) {
	if !slices.ContainsFunc(entries, func(entry []byte) bool { return len(entry) > 0 }) {
		return nil, nil
	}
	t := binary.LittleEndian.AppendUint32(nil, uint32(len(entries)))
	end := numberSize * (1 + len(entries))
	for _, entry := range entries {
		end += len(entry)
		t = binary.LittleEndian.AppendUint32(t, uint32(end))
	}
	if end > frame.MaxSize {
		return nil, fmt.Errorf("%w: the ranks have published %d bytes, and the limit is %d", frame.ErrTooLarge, end, frame.MaxSize)
	}
	t = slices.Grow(t, end-len(t))
	for _, entry := range entries {
		t = append(t, entry...)
	}
	return t, nil
}

var errDamagedTable = errors.New("the table of the ranks' values is damaged")

// Entry returns what a peer has given, which is empty if the table has no such peer.
func (t Table) Entry(peer int) ([]byte, error) {
	if len(t) == 0 {
		return nil, nil
	}
	number := func(i int) int { return int(binary.LittleEndian.Uint32(t[numberSize*i:])) }
	if len(t) < numberSize || number(0) >= len(t)/numberSize {
		return nil, errDamagedTable
	}
	if peer < 0 || peer >= number(0) {
		return nil, nil
	}
	start, end := numberSize*(1+number(0)), number(1+peer)
	if peer > 0 {
		start = number(peer)
	}
	if start > end || end > len(t) {
		return nil, errDamagedTable
	}
	return t[start:end:end], nil
}
