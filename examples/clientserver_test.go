//go:build !race

package examples

import (
	"bufio"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

func TestClientServer(t *testing.T) {
	t.Setenv("GOMPI_IFACE", "lo")
	t.Setenv("SECRET", "what both of them know")
	program := built(t, "./clientserver")
	server := exec.CommandContext(t.Context(), program, "-listen", "127.0.0.1:0")
	server.Stderr = os.Stderr
	stdout, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	out, err := exec.Command(program, "-dial", strings.TrimSpace(strings.TrimPrefix(line, "listening on ")), "some", "words").CombinedOutput()
	if err != nil {
		t.Errorf("the client ends with %v", err)
	}
	wantText(t, string(out), "SOME WORDS\n")
	if runtime.GOOS == "linux" {
		wantText(t, string(out), "connected by shm: shm has the lowest latency")
	}
	_ = server.Process.Signal(os.Interrupt)
	if err := server.Wait(); err != nil {
		t.Errorf("the server ends with %v", err)
	}
}

func TestAnMPIProgramLinksNoneOfTheStandaloneAPI(t *testing.T) {
	for example, want := range map[string]bool{"./hello": false, "./clientserver": true} {
		symbols, err := exec.Command("go", "tool", "nm", built(t, example)).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"Worker", "Listener", "Endpoint", "Region"} {
			if got := strings.Contains(string(symbols), "gompi/ucx.(*"+name+")"); got != want {
				t.Errorf("%s has the methods of %s: %v", example, name, got)
			}
		}
	}
}
