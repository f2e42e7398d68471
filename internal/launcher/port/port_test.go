package port

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/base/setting"
)

func TestClosingAPortEndsTheCallsThatWait(t *testing.T) {
	p, err := Open(&setting.Settings{}, true)
	if err != nil {
		t.Fatal(err)
	}
	answers := make(chan string)
	connect := func() {
		theirs, err := Connect(t.Context(), p.Name(), []byte("client"))
		if err != nil && (!errors.Is(err, ErrClosed) || strings.Contains(err.Error(), strings.Split(p.Name(), "/")[1])) {
			t.Errorf("the error is %v", err)
		}
		answers <- string(theirs)
	}
	go connect()
	go connect()
	if theirs, err := p.Accept(t.Context(), []byte("server")); string(theirs) != "client" || <-answers != "server" {
		t.Errorf("Accept gives %q, %v", theirs, err)
	}
	p.Close()
	if _, err := p.Accept(context.Background(), nil); <-answers != "" || !errors.Is(err, ErrClosed) {
		t.Errorf("after Close, Accept gives %v, or Connect has succeeded", err)
	}
}

func TestANameEndsWithItsPublisher(t *testing.T) {
	dir := t.TempDir()
	t.Setenv(DirVariable, dir)
	var first, second Names
	defer second.Close()
	if err := first.Publish("a/b", "one"); err != nil {
		t.Fatal(err)
	}
	if got, _ := Lookup("a/b"); got != "one" || !errors.Is(second.Publish("a/b", "two"), ErrPublished) || !errors.Is(second.Unpublish("a/b"), ErrNotPublished) {
		t.Errorf("the lookup gives %q, or another has taken the name", got)
	}
	first.published["a/b"].Close() // as when its process is killed
	if _, err := Lookup("a/b"); !errors.Is(err, ErrNotPublished) || second.Publish("a/b", "two") != nil {
		t.Errorf("the name has outlived its publisher: %v", err)
	}
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	if _, err := Lookup("a/b"); err == nil || !strings.Contains(err.Error(), "other users") {
		t.Errorf("a folder that all can write gives %v", err)
	}
}

func FuzzName(f *testing.F) {
	f.Add(" gompi-port/SECRET/0123456789ab/127.0.0.1:5,[fd00::1]:6\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		if n, err := parse(text); err == nil && (n.String() != strings.TrimSpace(text) || len(n.addresses) == 0) {
			t.Errorf("%q is read as %q", text, n)
		}
	})
}
