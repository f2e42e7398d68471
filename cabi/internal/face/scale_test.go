//go:build !race

package face

import (
	"slices"
	"testing"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/test/testenv"
)

// The tests here fill one table far beyond its usual size. None reads a clock: a cost that is
// linear takes a moment, and one that is quadratic stalls the test.

func testLargeTables(t *testing.T, l *Library) {
	world, err := l.comm(mpiCommWorld)
	succeed(t, err)
	t.Run("buffered sends", func(t *testing.T) { testManyBufferedSends(t, l, world) })
	t.Run("requests", func(t *testing.T) { testManyRequests(t, l, world) })
	t.Run("attributes", func(t *testing.T) { testManyAttributes(t, l) })
}

func succeed(t *testing.T, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// The buffer stays full, so each new send needs the room that the latest receive has made.
func testManyBufferedSends(t *testing.T, l *Library, world *comm) {
	n, sent := testenv.Scale(100_000), 0
	in, out := make([]byte, 1), make([]byte, 1)
	bsend := func() error {
		out[0] = byte(sent)
		err := l.bsend(datatype.Of(out), 0, 0, world, form{call: "MPI_Bsend"})
		sent += boolToInt(err == nil)
		return err
	}
	received := 0
	recv := func() {
		if err := l.recv(datatype.Of(in), 0, 0, world, form{call: "MPI_Recv"}); err != nil || in[0] != byte(received) {
			t.Errorf("message %d is %d, with %v", received, in[0], err)
		}
		received++
	}
	succeed(t, l.bufferAttach(firstAddress, n))
	var err error
	for err == nil {
		err = bsend()
	}
	if sent < n {
		t.Fatalf("after %d sends into a buffer of %d bytes: %v", sent, n, err)
	}
	for total := sent + n; sent < total; {
		if bsend() != nil {
			recv()
		}
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		for received < sent {
			recv()
		}
	}()
	_, size, err := l.bufferDetach()
	<-drained
	if used := l.sendBuffer.used.Load(); err != nil || size != n || used != 0 {
		t.Errorf("detached %d bytes of which %d are in use, with %v", size, used, err)
	}
}

func testManyRequests(t *testing.T, l *Library, world *comm) {
	n := testenv.Scale(200_000)
	receives, in, out := *onHeap(make([]handle, n)), make([]byte, n), make([]byte, n)
	for i := range n {
		var send handle
		out[i] = byte(i)
		succeed(t, l.send(true, datatype.Of(out[i:i+1]), 0, i, world, form{call: "MPI_Issend", kind: nonblocking, request: &send}))
		succeed(t, l.requestFree(&send))
	}
	for i := range slices.Backward(receives) {
		succeed(t, l.recv(datatype.Of(in[i:i+1]), 0, i, world, form{call: "MPI_Irecv", kind: nonblocking, request: &receives[i]}))
	}
	succeed(t, l.waitAll(n, handles(addressOf(&receives[0])), mpiStatusesIgnore))
	if !slices.Equal(in, out) || receives[0] != mpiRequestNull {
		t.Error("the data differs, or a request is left")
	}
}

func testManyAttributes(t *testing.T, l *Library) {
	keys, original, duplicate := make([]int, testenv.Scale(200_000)), &object{kind: kindComm}, &object{kind: kindComm}
	for i := range keys {
		keys[i] = l.createKeyval(kindComm, mpiDupFn, mpiNullDeleteFn, 0)
		succeed(t, l.setPointerAttribute(original, keys[i], address(i)))
	}
	for i := 0; i < len(keys); i += 2 {
		succeed(t, l.deleteAttribute(original, keys[i]))
	}
	succeed(t, l.copyAttributes(duplicate, original))
	succeed(t, l.deleteAttributes(original))
	copies := duplicate.attributes.all()
	if len(copies) != len(keys)/2 || len(original.attributes.byKey) != 0 {
		t.Fatalf("%d attributes were copied, and %d not deleted", len(copies), len(original.attributes.byKey))
	}
	for i, a := range copies {
		if want := 2*i + 1; a.value.pointer != address(want) || int(a.key.handle) != keys[want] || a.key.uses != 1 {
			t.Fatalf("attribute %d has the value %d, and its key %d uses", i, a.value.pointer, a.key.uses)
		}
	}
}
