package bootstrap

import (
	"bytes"
	"testing"

	"github.com/gompi/gompi/internal/launcher/frame"
)

func FuzzTable(f *testing.F) {
	seed, _ := NewTable([][]byte{[]byte("first"), nil, []byte("third")})
	f.Add([]byte(seed), 2)
	f.Fuzz(func(t *testing.T, data []byte, peer int) {
		if entry, err := Table(data).Entry(peer); err == nil && !bytes.Contains(data, entry) {
			t.Errorf("the entry %q is not in the table", entry)
		}
		entries := bytes.Split(data, []byte{0})
		table, _ := NewTable(entries)
		for i, want := range entries {
			if got, err := table.Entry(i); err != nil || !bytes.Equal(got, want) {
				t.Errorf("entry %d came back as %q, %v, not %q", i, got, err, want)
			}
		}
	})
}

// The messages between a rank and its agent stand for all that package frame decodes.
func FuzzMessage(f *testing.F) {
	puts, _ := frame.Encode(&map[string][]byte{"tcp": {1}})
	seed, _ := frame.Encode(&Message{Kind: 1, Seq: 2, Body: puts})
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := frame.Read[Message](bytes.NewReader(data))
		if err != nil {
			return
		}
		_, _ = DecodePuts(m.Body)
		encoded, _ := frame.Encode(m)
		if again, err := frame.Read[Message](bytes.NewReader(encoded)); err != nil || again.Kind != m.Kind || !bytes.Equal(again.Body, m.Body) {
			t.Errorf("%+v came back as %+v, %v", m, again, err)
		}
	})
}
