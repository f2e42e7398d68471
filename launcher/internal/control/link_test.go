package control

import (
	"bytes"
	"errors"
	"io"
	"net"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gompi/gompi/internal/launcher/resume"
)

// recorder keeps what passes through a connection.
type recorder struct {
	net.Conn
	written *bytes.Buffer
}

func (r recorder) Write(b []byte) (int, error) {
	r.written.Write(b)
	return r.Conn.Write(b)
}

// linked runs f on both ends of a link, with a fake clock. It returns what the launcher has written.
func linked(t *testing.T, setup *Setup, f func(t *testing.T, launcher *Link, agent *Uplink)) []byte {
	var written bytes.Buffer
	// Yamux pools its timers, and those of another fake clock must go.
	runtime.GC()
	runtime.GC()
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		agents := make(chan *Uplink)
		go func() {
			agent, _ := NewUplink(far, nil)
			agents <- agent
		}()
		transport, err := Introduce(recorder{near, &written}, setup)
		if err != nil {
			t.Fatal(err)
		}
		stream := resume.NewConn()
		go func() { _ = stream.Carry(transport) }()
		launcher, err := Launcher(stream)
		agent := <-agents
		if err != nil || agent == nil {
			t.Fatal("no link:", err)
		}
		defer launcher.Close()
		defer agent.Close()
		f(t, launcher, agent)
	})
	return written.Bytes()
}

func TestKeepAlive(t *testing.T) {
	const timeout = 20 * time.Second
	for redialable, limit := range map[bool]time.Duration{true: timeout, false: 2 * timeout} {
		linked(t, &Setup{Timeout: timeout}, func(t *testing.T, launcher *Link, agent *Uplink) {
			launcher.Post(&Message{Kind: kindHeartbeat, Redialable: redialable})
			launcher.Post(&Message{Kind: KindSuspend, Seq: 1})
			<-agent.Orders
			time.Sleep(10 * time.Minute)
			launcher.Post(&Message{Kind: KindSignal, Seq: 2})
			if <-agent.Orders == nil {
				t.Fatal("a suspended job lost its link")
			}
			began := time.Now()
			<-agent.Orders
			_, err := agent.Receive()
			if _, silent := errors.AsType[*HeartbeatError](err); !silent {
				t.Error("the link did not end for silence:", err)
			}
			if took := time.Since(began); took < limit+time.Second || took > limit+3*time.Second {
				t.Errorf("silence was noticed after %v, with a limit of %v", took, limit)
			}
		})
	}
}

func TestAnAgentTakesEachOfItsOrdersOnce(t *testing.T) {
	linked(t, &Setup{ID: 5}, func(t *testing.T, launcher *Link, agent *Uplink) {
		for _, m := range []Message{{Seq: 1, Text: "a"}, {Seq: 2, To: []int{4, 6}, Text: "x"}, {Seq: 1, Text: "a"}, {Seq: 7, To: []int{2, 5}, Text: "b"}, {Seq: 7, Text: "b"}, {Seq: 8, Text: "c"}} {
			launcher.Post(&m)
		}
		if got := (<-agent.Orders).Text + (<-agent.Orders).Text + (<-agent.Orders).Text; got != "abc" {
			t.Errorf("the agent took %q", got)
		}
	})
}

func TestEncryptionHidesTheSecretAndTheStreams(t *testing.T) {
	const secret, text = "a secret of thirty-two letters..", "the bytes of a program"
	for _, encrypt := range []bool{false, true} {
		written := linked(t, &Setup{Secret: [32]byte([]byte(secret)), Encrypt: encrypt}, func(t *testing.T, launcher *Link, agent *Uplink) {
			out, err := launcher.Open(Program, 0)
			if err != nil {
				t.Fatal(err)
			}
			_, _ = io.WriteString(out, text)
			out.Close()
			in, err := agent.Accept()
			if err != nil {
				t.Fatal(err)
			}
			if got, _ := io.ReadAll(in); string(got) != text {
				t.Errorf("got %q", got)
			}
		})
		if bytes.Contains(written, []byte(secret)) == encrypt || bytes.Contains(written, []byte(text)) == encrypt {
			t.Errorf("encrypt is %v, and the launcher wrote %q", encrypt, written)
		}
	}
}
