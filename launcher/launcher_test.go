package launcher

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/launcher/bootstrap"
	"github.com/gompi/gompi/internal/launcher/bootstrap/agentclient"
	"github.com/gompi/gompi/internal/launcher/bootstrap/join"
	"github.com/gompi/gompi/launcher/internal/hosts"
)

func TestMain(m *testing.M) {
	Init()
	if len(os.Args) == 3 && os.Args[1] == "rank" {
		rankMain(os.Args[2])
		os.Exit(0)
	}
	os.Setenv("GORACE", "atexit_sleep_ms=0") // for the agents and ranks
	os.Unsetenv("SLURM_JOB_ID")
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type listener struct {
	rank   int
	failed chan string
}

func (l listener) PeerFailed(rank int, cause string) { l.failed <- fmt.Sprint(rank, ": ", cause) }

func (l listener) Answer(topic string, query []byte) ([]byte, error) {
	switch {
	case l.rank == 1:
		return nil, errors.New("no idea")
	case l.rank == 2 && topic == "hard":
		select {}
	}
	return fmt.Appendf(nil, "%d %s %s", l.rank, topic, query), nil
}

func rankMain(role string) {
	if role == "bad-credentials" {
		tryBadCredentials()
	}
	c := must(join.Join())
	l := listener{c.Job().Rank, make(chan string, 8)}
	c.Listen(l)
	check(c.Fence())
	switch role {
	case "queried":
		check(c.Report("ready", []byte{byte(l.rank)}))
		time.Sleep(time.Hour)
	case "survivor":
		if l.rank == 1 {
			check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
		}
		fmt.Println(<-l.failed)
		check(c.Fence())
	}
	check(c.Finalize())
}

// tryBadCredentials connects to the rank's own agent with no handshake, with
// garbage, with a wrong secret and with a wrong rank, and prints the errors.
func tryBadCredentials() {
	token := must(bootstrap.ParseToken(os.Getenv(bootstrap.TokenVariable)))
	must(net.Dial("unix", token.Address)) // stays idle
	must(must(net.Dial("unix", token.Address)).Write(bytes.Repeat([]byte{0xdd}, 4096)))
	wrongSecret, wrongRank := token, token
	wrongSecret.Secret[0]++
	wrongRank.Rank = 99
	for _, wrong := range []bootstrap.Token{wrongSecret, wrongRank} {
		_, err := agentclient.Dial(wrong, os.Exit)
		fmt.Println(err)
	}
	_, err := bootstrap.ParseToken("nonsense")
	fmt.Println(err)
}

func ranks(t *testing.T, n int, role string) (*run, *bytes.Buffer) {
	out := &bytes.Buffer{}
	job := &Job{Programs: []Program{{Args: []string{must(os.Executable()), "rank", role}, Ranks: n}}, Hosts: "localhost", Stdout: out, Stderr: out}
	r, err := newRun(job, must(planWithSurvey(t.Context(), job)))
	if err != nil {
		t.Fatal(err)
	}
	return r, out
}

func TestReportsAndQueries(t *testing.T) {
	r, out := ranks(t, 3, "queried")
	ready := make(chan int, 3)
	r.onReport = func(rank int, topic string, body []byte) {
		if topic != "ready" || !bytes.Equal(body, []byte{byte(rank)}) {
			t.Errorf("rank %d reported %q %v", rank, topic, body)
		}
		ready <- rank
	}
	ctx, cancel := context.WithCancel(t.Context())
	var got []string
	go func() {
		defer cancel()
		for range 3 {
			<-ready
		}
		for _, a := range r.query(ctx, "easy", []byte("q")) {
			got = append(got, fmt.Sprint(string(a.body), "/", a.err))
		}
		brief, stop := context.WithTimeout(ctx, 20*time.Millisecond)
		defer stop()
		got = append(got, r.query(brief, "hard", nil)[2].err.Error())
	}()
	if err := r.execute(ctx); err == nil || !strings.Contains(err.Error(), "cancelled") {
		t.Fatalf("%v\n%s", err, out)
	}
	if want := []string{"0 easy q/<nil>", "/no idea", "2 easy q/<nil>", errNoAnswer.Error()}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if r.query(t.Context(), "easy", nil) != nil {
		t.Error("a job that is over answered")
	}
}

func TestToleratedFailureReachesTheSurvivors(t *testing.T) {
	r, out := ranks(t, 3, "survivor")
	r.tolerate = func(*peerFailure) bool { return true }
	err := r.execute(t.Context())
	if want := strings.Repeat("1: rank 1 on localhost was killed by signal 9 (SIGKILL)\n", 2); err != nil || out.String() != want {
		t.Errorf("got %v and %q, want %q", err, out, want)
	}
}

func TestAgentRejectsBadCredentials(t *testing.T) {
	r, out := ranks(t, 1, "bad-credentials")
	if err := r.execute(t.Context()); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, want := range []string{"did not prove the job's secret", "rank 99 cannot join the job: it does not run on this host", "GOMPI_AGENT does not hold"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
}

func TestIsLocal(t *testing.T) {
	for name, want := range map[string]bool{
		"localhost": true, "LocalHost": true, "127.0.0.1": true, "a": true, "A.example.test.": true,
		"a.other.test": false, "ab": false, "192.0.2.77": false,
	} {
		if got := isLocal(hosts.Host{Name: name}, "a.example.test"); got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
	if isLocal(hosts.Host{Name: "localhost", User: "other"}, "a") {
		t.Error("another user needs ssh, even here")
	}
}

// A reducer is a copy of the caller, whose main must not run again.
func TestReducersNeedGompirun(t *testing.T) {
	var out bytes.Buffer
	err := Run(t.Context(), Job{Programs: []Program{{Args: []string{"sleep", "600"}, Ranks: 1}}, Reducers: "localhost", Stderr: &out})
	if err == nil || !strings.Contains(out.String(), "only gompirun can start reducers") {
		t.Errorf("got %v after %q", err, &out)
	}
}
