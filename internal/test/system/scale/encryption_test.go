//go:build system && linux

package scale

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/test/testnet"
)

// addressesKey is how a rank's addresses begin in the table of a fence.
const addressesKey = "\xa5lanes\xc4"

// capture returns the packets that a host sends and receives while f runs.
func capture(t *testing.T, h *testnet.Host, f func()) string {
	t.Helper()
	var packets, messages text
	cmd := h.CommandContext(t.Context(), rank, "capture")
	cmd.Stdout, cmd.Stderr = &packets, &messages
	input, err := cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	eventually(t, func() string {
		if messages.String() == "" {
			return "the capture has not begun"
		}
		return ""
	})
	f()
	input.Close()
	if err := cmd.Wait(); err != nil {
		t.Fatal(err, messages.String())
	}
	return packets.String()
}

// checkCaptures runs a job without encryption, to show that a capture would hold the texts, and then with it.
func checkCaptures(t *testing.T, h *testnet.Host, run func(setting string), texts ...string) {
	t.Helper()
	for setting, visible := range map[string]bool{"GOMPI_ENCRYPT=0": true, "GOMPI_ENCRYPT=1": false} {
		packets := capture(t, h, func() { run(setting) })
		for _, text := range texts {
			if strings.Contains(packets, text) != visible {
				t.Errorf("with %s, %d bytes of packets hold %q %d times", setting, len(packets), text, strings.Count(packets, text))
			}
		}
	}
}

// Under Slurm the links are plain TCP, where ssh would hide them anyway. The agents move into a tree.
func TestEncryptionUnderSlurm(t *testing.T) {
	t.Parallel()
	c := testnet.Start(t, testnet.Options{Hosts: 3, Slurm: true})
	const comment, variable = "a comment in the shipped program", "the value of a variable"
	program := filepath.Join(t.TempDir(), "program")
	_, err := c.Head.Run("sh", "-c", `printf '#!/bin/sh\n# %s\nexec %s hello\n' "$1" "$2" >"$0" && chmod 700 "$0"`, program, comment, rank)
	must(t, err)
	script := filepath.Join(t.TempDir(), "script")
	must(t, os.WriteFile(script, []byte(gompirun+" --preload-binary --reducers node1 -x 'TEXT="+variable+"' "+program), 0o600))
	checkCaptures(t, c.Hosts[0], func(setting string) {
		j := start(t, c.Head, setting, narrow, "salloc", "--quiet", "--nodes=3", "--ntasks=3", "sh", script)
		j.ends(0)
		if got := strings.Count(j.stdout.String(), "a greeting from rank"); got != 3 {
			t.Errorf("%d ranks have greeted", got)
		}
	}, "a greeting from rank", comment, variable, addressesKey)
}

// The texts are a key of the fence, and a field of the monitor's queries.
func TestEncryptionWithoutALauncher(t *testing.T) {
	t.Parallel()
	c := testnet.Start(t, testnet.Options{Hosts: 2})
	checkCaptures(t, c.Hosts[1], func(setting string) {
		ranks := startWithoutLauncher(t, c, "chatter", setting)
		ranks[0].awaitRanks(1)
		// Rank 0 asks for heartbeats once a second.
		eventually(t, func() string {
			if lines := strings.Count(ranks[0].stdout.String(), "\n"); lines < 150 {
				return "rank 0 has not run for three seconds"
			}
			return ""
		})
		ranks[0].stopChatter()
		for _, j := range ranks {
			j.ends(0)
		}
	}, addressesKey, "Topic")
}
