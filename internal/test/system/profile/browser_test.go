//go:build system && linux

package profile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/testenv"
)

var shots = flag.String("shots", "", "save the pages and their screenshots in `FOLDER`")

// A browser is Chromium with one tab, in a network namespace of its own. It is driven through the
// DevTools protocol on a pair of pipes.
type browser struct {
	t        *testing.T
	commands *os.File
	answers  *bufio.Reader
	session  string
	lastID   int
	// complaints are the page's exceptions, dialogs and console errors, and requests its loads.
	complaints, requests []string
}

type params = map[string]any

func startBrowser(t *testing.T) *browser {
	chromium := testenv.Program(t, "chromium")
	if os.Geteuid() != 0 {
		testenv.Missing(t, "a browser without a network needs root")
	}
	theirCommands, commands, err := os.Pipe()
	check(err)
	answers, theirAnswers, err := os.Pipe()
	check(err)
	home := t.TempDir()
	cmd := exec.Command(chromium, "--headless", "--no-sandbox", "--disable-gpu", "--hide-scrollbars", "--remote-debugging-pipe", "--user-data-dir="+home)
	cmd.Env, cmd.ExtraFiles = append(os.Environ(), "HOME="+home, "TMPDIR="+home), []*os.File{theirCommands, theirAnswers}
	// In namespaces of its own, its helpers end with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID, Pdeathsig: syscall.SIGKILL}
	check(cmd.Start())
	theirCommands.Close()
	theirAnswers.Close()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it was killed
	})
	check(answers.SetReadDeadline(time.Now().Add(2 * patience)))
	b := &browser{t: t, commands: commands, answers: bufio.NewReader(answers)}
	tab := call[struct{ TargetID string }](b, "Target.createTarget", params{"url": "about:blank"})
	b.session = call[struct{ SessionID string }](b, "Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}).SessionID
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.do(domain+".enable", params{})
	}
	b.resize(1280)
	return b
}

// call sends a command and returns its result. It notes the events that come meanwhile.
func call[T any](b *browser, method string, p params) T {
	b.t.Helper()
	b.lastID++
	command := params{"id": b.lastID, "method": method, "params": p}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	text, err := json.Marshal(command)
	check(err)
	_, err = b.commands.Write(append(text, 0))
	for err == nil {
		var m struct {
			ID                    int
			Method                string
			Params, Result, Error json.RawMessage
		}
		if text, err = b.answers.ReadBytes(0); err != nil {
			break
		}
		check(json.Unmarshal(text[:len(text)-1], &m))
		switch {
		case m.ID == b.lastID && m.Error != nil:
			b.t.Fatalf("%s: %s", method, m.Error)
		case m.ID == b.lastID:
			var result T
			check(json.Unmarshal(m.Result, &result))
			return result
		case m.Method == "Page.javascriptDialogOpening":
			b.t.Fatalf("the page opened a dialog: %s", m.Params)
		case m.Method == "Runtime.exceptionThrown", m.Method == "Log.entryAdded" && !bytes.Contains(m.Params, []byte("willReadFrequently")): // that is the tests' doing
			b.complaints = append(b.complaints, string(m.Params))
		case m.Method == "Network.requestWillBeSent":
			var event struct{ Request struct{ URL string } }
			check(json.Unmarshal(m.Params, &event))
			b.requests = append(b.requests, event.Request.URL)
		}
	}
	b.t.Fatalf("%s: the browser gave no answer: %v", method, err)
	panic("unreachable")
}

func (b *browser) do(method string, p params) { call[struct{}](b, method, p) }

func (b *browser) resize(width int) {
	b.do("Emulation.setDeviceMetricsOverride", params{"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false})
}

// eval returns the value of a JavaScript expression, or of its promise.
func eval[T any](b *browser, format string, args ...any) T {
	b.t.Helper()
	expression := fmt.Sprintf(format, args...)
	r := call[struct {
		Result           struct{ Value T }
		ExceptionDetails json.RawMessage
	}](b, "Runtime.evaluate", params{"expression": expression, "returnByValue": true, "awaitPromise": true})
	if r.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", expression, r.ExceptionDetails)
	}
	return r.Result.Value
}

// open loads a report, and waits until its charts are drawn.
func (b *browser) open(path string) {
	b.t.Helper()
	b.complaints, b.requests = nil, nil
	b.do("Page.navigate", params{"url": "file://" + path})
	for !eval[bool](b, `location.pathname == %q && !!document.body?.dataset.drawn`, path) {
		if b.complaints != nil {
			b.t.Fatalf("%s: %q", path, b.complaints)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// A point is a place on the canvas of a figure, in pixels.
type point struct{ X, Y float64 }

// mouse sends an event of the real mouse at a point, which it scrolls into view.
func (b *browser) mouse(kind, figure string, at point) {
	b.t.Helper()
	corner := eval[point](b, `{ const c = %s.querySelector("canvas"); c.scrollIntoView({block: "center"}); const r = c.getBoundingClientRect(); ({X: r.x, Y: r.y}) }`, figure)
	b.do("Input.dispatchMouseEvent", params{"type": kind, "x": corner.X + at.X, "y": corner.Y + at.Y, "button": "left", "clickCount": 1})
}

// hover returns the tip that a point shows.
func (b *browser) hover(figure string, at point) string {
	b.mouse("mouseMoved", figure, at)
	return eval[string](b, `tip.hidden ? "" : tip.innerText`)
}

func (b *browser) click(figure string, at point) {
	b.mouse("mousePressed", figure, at)
	b.mouse("mouseReleased", figure, at)
}

// save keeps a picture of the whole page, if -shots asks for it.
func (b *browser) save(name string) {
	if *shots == "" {
		return
	}
	clip := eval[params](b, `scrollTo(0, 0), tip.hidden = true, ({x: 0, y: 0, width: innerWidth, height: document.body.scrollHeight, scale: 1})`)
	picture := call[struct{ Data []byte }](b, "Page.captureScreenshot", params{"captureBeyondViewport": true, "clip": clip})
	check(os.WriteFile(filepath.Join(*shots, name+".png"), picture.Data, 0o666))
}
