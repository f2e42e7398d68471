package ucx

import (
	"bytes"
	"testing"

	"github.com/gompi/gompi/internal/launcher/frame"
	"github.com/gompi/gompi/internal/ucx/worker"
)

func FuzzHello(f *testing.F) {
	for version := range protocolVersion + 2 {
		seed, _ := frame.Encode(&hello{Version: version, Address: worker.Address{ID: worker.ProcessID{Job: 1}, Lanes: map[string][]byte{"tcp": {1}}}})
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if h, err := readHello(bytes.NewReader(data), &hello{Version: protocolVersion}); err == nil && (h.Version != protocolVersion || h.Encrypt) {
			t.Errorf("%+v is accepted", h)
		}
	})
}

func FuzzAccess(f *testing.F) {
	f.Add(access{firstID, 1, 90, 10}.encode())
	f.Add(access{firstID, 1, 1<<64 - 1, 2}.encode())
	w := &Worker{regions: map[Key]*Region{1: {memory: make([]byte, 100, 200)}}}
	f.Fuzz(func(t *testing.T, data []byte) {
		var encoded encodedAccess
		copy(encoded[:], data)
		a := encoded.decode()
		_, memory, refused := w.resolve(a, ReadOnly)
		if valid := a.key == 1 && a.offset <= 100 && a.size <= 100 && a.offset+a.size <= 100; valid != (refused == served) || valid && uint64(len(memory)) != a.size {
			t.Errorf("%+v gives %d bytes, and the refusal %d", a, len(memory), refused)
		}
	})
}
