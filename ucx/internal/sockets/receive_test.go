package sockets

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// recorder is a Sink and a Handler that records what it is given.
type recorder struct {
	events   []string
	fragment []byte
}

func (j *recorder) note(format string, args ...any) {
	j.events = append(j.events, fmt.Sprintf(format, args...))
}

func (j *recorder) Control(_ int, h *lane.Header, body []byte) error {
	j.note("control %v %x", *h, body)
	return nil
}

func (j *recorder) Place(_ int, p *Fragment, n int) []byte {
	if p.Header.Word0%2 == 1 {
		return nil
	}
	j.fragment = slices.Grow(j.fragment[:p.Received], n)[:p.Received+n]
	return j.fragment[p.Received:]
}

func (j *recorder) Arrived(_ int, p *Fragment, _ int) {
	if p.Received == p.Size {
		j.note("fragment %v %d %x", fragmentHeader{p.Header, p.Offset}.encode(), p.Size, j.fragment)
		j.fragment = j.fragment[:0]
	}
}

func (j *recorder) Lost(int, error) {}

type recorderSink struct {
	lane.Sink
	*recorder
}

func (s recorderSink) Deliver(_ int, h *lane.Header, payload []byte) bool {
	s.note("message %v %x", *h, payload)
	return true
}
func (s recorderSink) Place(int, uint64, int, int) []byte { return nil }
func (s recorderSink) Broken(_ int, cause error)          { s.note("broken: %v", cause) }

// decode passes input to a rail, step bytes at a time, and then ends it.
func decode(t *testing.T, input []byte, step int) []string {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(ends[1])
	if err := unix.SetNonblock(ends[0], true); err != nil {
		t.Fatal(err)
	}
	j := new(recorder)
	m, err := New(&bootstrap.Job{Size: 2, Node: []int{0, 0}, OneMachine: true}, "test", Options{}, j)
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	m.sink = recorderSink{recorder: j}
	m.connector.close() // so the end of the connection leads to no other
	m.Peer(1).attach(connEvent{fd: ends[0], generation: 1, path: path{local: loopbackName}})
	m.RequestPoll()
	for chunk := range slices.Chunk(input, step) {
		_, _ = unix.Write(ends[1], chunk) // fails once the rail is closed
		for m.Poll() {
		}
	}
	_ = unix.Shutdown(ends[1], unix.SHUT_WR)
	for m.Poll() {
	}
	return j.events
}

func frame(t frameType, a uint64, length int, body string) []byte {
	var head [frameHeaderSize]byte
	encodeFrameHeader(&head, framePrefix{kind: t, length: length}, &lane.Header{Word0: a, Word1: 2, Word2: 3, Aux: 4, Kind: 5})
	return append(head[:], body...)
}

func sampleFrames() []byte {
	return slices.Concat(frame(frameAck, 0, 0, ""), frame(frameMessage|flagAckSoon, 1, 2, "ab"), frame(frameFragment, 2, 3, "cde"),
		frame(frameFragment, 3, 2, "fg"), frame(frameFragment, 4, 0, ""), frame(frameControl, 5, 1, "h"), frame(frameDisconnect, 0, 0, ""))
}

func TestFramesCutAnywhere(t *testing.T) {
	want := []string{"message {1 2 3 4 5} 6162", "fragment {2 2 3 4 5} 3 636465", "fragment {3 2 3 4 5} 2 ", "fragment {4 2 3 4 5} 0 ", "control {5 2 3 4 5} 68"}
	input := sampleFrames()
	for step := 1; step <= len(input); step++ {
		if got := decode(t, input, step); !slices.Equal(got, want) {
			t.Fatalf("in steps of %d: got %q", step, got)
		}
	}
}

func TestAcknowledgingWhatWasNotSentIsRefused(t *testing.T) {
	input := frame(frameAck, 0, 0, "")
	input[4] = 1
	if got := decode(t, input, 64); len(got) != 1 || !strings.Contains(got[0], "bytes that were not sent") {
		t.Errorf("got %q", got)
	}
}

func TestOversizedFramesAreRefusedByTheirHeader(t *testing.T) {
	for kind, length := range map[frameType]int{
		frameMessage: MaxPayload + 1, frameControl: MaxControl + 1, frameFragment: MaxFragment + 1, frameAck: 1, frameDisconnect: 1 << 23, 0: 0, frameAbort + 1: 0,
	} {
		if got := decode(t, frame(kind, 0, length, ""), 64); len(got) != 1 || !strings.Contains(got[0], "malformed frame") {
			t.Errorf("type %d with %d bytes: got %q", kind, length, got)
		}
	}
}

// FuzzFrames checks that any input means the same however it is cut.
func FuzzFrames(f *testing.F) {
	f.Add(sampleFrames(), uint8(7))
	f.Add(frame(frameFragment, 2, MaxFragment, "abc"), uint8(0))
	f.Add(append(frame(frameMessage, 2, 1, "a"), bytes.Repeat([]byte{0xff}, 50)...), uint8(39))
	f.Fuzz(func(t *testing.T, input []byte, step uint8) {
		whole, cut := decode(t, input, 4096), decode(t, input, int(step)+1)
		// The rail answers between cuts, so an acknowledgement that is too early in one run may be valid in the other.
		if n := len(whole) - 1; n >= 0 && n <= len(cut) && strings.Contains(whole[n], "bytes that were not sent") {
			whole, cut = whole[:n], cut[:n]
		}
		if !slices.Equal(whole, cut) {
			t.Errorf("whole: %q\ncut: %q", whole, cut)
		}
	})
}
