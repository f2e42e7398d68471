package worker

import (
	"errors"
	"runtime"
	"sync"
	"testing"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/ucx/lane"
)

// recordingLink records the headers that it takes, while it has room.
type recordingLink struct {
	lane.Link
	room int
	sent []lane.Header
}

func (l *recordingLink) Send(h lane.Header, _ []byte) bool {
	if len(l.sent) == l.room {
		return false
	}
	l.sent = append(l.sent, h)
	return true
}

// linkedWorker has a full link to each of its peers.
func linkedWorker(t *testing.T, peers, limit int) (*Worker, []*recordingLink) {
	w, err := New(Config{Job: &bootstrap.Job{Size: peers, InProcess: new(sync.Map)}, UnexpectedLimit: limit, NoOffload: true})
	if err != nil {
		t.Fatal(err)
	}
	links := make([]*recordingLink, peers)
	for peer := range links {
		links[peer] = new(recordingLink)
		w.endpoints[peer] = &endpoint{
			peer: peer, link: links[peer], maxFragment: 4096, creditState: w.budget.initialCredit(), Transports: Transports{EagerLimit: 64 << 10},
		}
		w.endpoints[peer].updateLimit()
	}
	return w, links
}

func TestALoopOfCallsDoesNotKeepOthersOut(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	w, _ := linkedWorker(t, 1, 1<<20)
	served := false
	go w.Do(func() { served = true })
	for done := false; !done; { // the test's time limit ends it otherwise
		w.Do(func() {
			runtime.Gosched() // as when a caller is preempted inside the library
			done = served
		})
	}
}

func TestNothingIsEagerThatItsReceiverWouldRefuse(t *testing.T) {
	for size, kind := range map[int]uint32{MaxEager: kindEager, MaxEager + 1: kindRTS} {
		w, links := linkedWorker(t, 1, 1<<30)
		links[0].room = 1
		w.PostSend(new(Comm), &Transfer{Buffer: datatype.Of(make([]byte, size)), Ready: true}, new(Request))
		if got := links[0].sent[0].Kind; got != kind {
			t.Errorf("%d bytes went as kind %d, want %d", size, got, kind)
		}
	}
}

func TestRevokingFromOnDoneEndsEachSendOnce(t *testing.T) {
	w, links := linkedWorker(t, 3, 1<<20)
	cause, ends := errors.New("revoked"), 0
	var stuck Request
	w.PostSend(new(Comm), &Transfer{Process: 0}, new(Request))
	w.PostSend(new(Comm), &Transfer{Process: 1, Hooks: &Hooks{OnDone: func(*Request) { ends++ }}}, &stuck)
	w.PostSend(new(Comm), &Transfer{Process: 2, Hooks: &Hooks{OnDone: func(*Request) { w.Revoke(0, cause) }}}, new(Request))
	links[0].room, links[2].room = 1, 1
	w.Progress()
	if ends != 1 || !errors.Is(stuck.Err(), cause) {
		t.Errorf("the send ended %d times, with %v", ends, stuck.Err())
	}
}

func TestSendsAreInlineAgainAfterAFaultElsewhere(t *testing.T) {
	w, links := linkedWorker(t, 2, 1<<20)
	links[0].room = 10
	c, send := &Comm{Context: SubContexts}, &Transfer{}
	w.Revoke(0, errors.New("revoked"))
	w.FailPeer(1, errors.New("dead"))
	w.PostSend(c, send, new(Request))
	if !w.sendInline(c, send) {
		t.Error("the second send after the faults still takes an operation")
	}
	if w.sendInline(&Comm{}, send) || w.sendInline(c, &Transfer{Process: 1}) {
		t.Error("a send that must fail went inline")
	}
}

func TestChargeIsTheMemoryOfAHeldMessage(t *testing.T) {
	for size := range MaxEager + 1 {
		if want := messageOverhead + 1<<smallestClassBits<<classOf(size); charge(size) != want {
			t.Fatalf("%d bytes are charged %d, want %d", size, charge(size), want)
		}
		if most := affordable(size); most >= 0 && charge(most) > size || charge(most+1) <= size {
			t.Fatalf("a credit of %d affords %d bytes", size, most)
		}
	}
}
