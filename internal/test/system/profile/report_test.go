//go:build system && linux

package profile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/mpi/diag"
)

// hostile would run code, load a picture or end an element if a page took it for more than text.
const hostile = `</script></td><img src="missing.png" onerror=alert(1)>'"&amp;{{.}}<!--`

// shell runs a script in a folder, with the commands on the PATH and $SELF naming this program.
func shell(t *testing.T, dir, script string) {
	t.Helper()
	self, err := os.Executable()
	check(err)
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "SELF="+self, "HOSTILE="+hostile)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func writeJSON[T any](path string, value T) {
	text, err := json.Marshal(value)
	check(err)
	check(os.WriteFile(path, text, 0o666))
}

// figure returns the expression for the first figure with this caption.
func figure(caption string) string {
	return fmt.Sprintf(`[...document.querySelectorAll("figure")].find(f => f.firstChild.textContent == %q)`, caption)
}

// find returns one of the pixels of a figure, above some height, whose r, g and b meet a condition.
// So must its neighbours, for it to be seen.
func (b *browser) find(figure, condition string, above int) point {
	b.t.Helper()
	found := eval[[]point](b, `{
		const c = %s.querySelector("canvas"), data = c.getContext("2d").getImageData(0, 0, c.width, c.height).data, found = [];
		const meets = i => {
			const [r, g, b, a] = data.subarray(4 * i, 4 * i + 4);
			return a == 255 && (%s);
		};
		for (let i = c.width; i < c.width * %d && found.length < 99; i++) {
			if (meets(i) && [i - 1, i + 1, i - c.width, i + c.width].every(meets)) found.push({X: i %% c.width, Y: Math.floor(i / c.width)});
		}
		found
	}`, figure, condition, above)
	if len(found) == 0 {
		b.t.Fatalf("%s has no spot where %s", figure, condition)
	}
	return found[len(found)/2]
}

// checkPage checks what must hold of every report.
func (b *browser) checkPage(path string, texts ...string) {
	b.t.Helper()
	b.open(path)
	b.save(strings.TrimSuffix(filepath.Base(path), ".html"))
	shown := eval[string](b, `document.querySelector("main").textContent`)
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			b.t.Errorf("%s does not show %q", path, text)
		}
	}
	for fault, expression := range map[string]string{
		"a blank chart": `[...document.querySelectorAll("figure")].some(f => {
			const c = f.querySelector("canvas"), data = c.getContext("2d").getImageData(0, 0, c.width, c.height).data;
			return !data.some((r, i) => i % 4 == 0 && data[i + 3] == 255 && Math.abs(r - data[i + 2]) > 20);
		})`,
		"an element that a name has made": `document.scripts.length != 1 || document.images.length > 0`,
		"a value that is no number":       `/NaN|Inf|undefined|ZgotmplZ/.test(document.querySelector("main").innerHTML)`,
		"more width than its window":      `document.documentElement.scrollWidth > innerWidth`,
	} {
		if eval[bool](b, "%s", expression) {
			b.t.Errorf("%s has %s", path, fault)
		}
	}
	loads := slices.DeleteFunc(b.requests, func(url string) bool { return url == "file://"+path || url == "data:," })
	if len(loads) > 0 || b.complaints != nil {
		b.t.Errorf("%s loads %q, and the browser says %q", path, loads, b.complaints)
	}
}

func (b *browser) wantTip(figure string, at point, texts ...string) {
	b.t.Helper()
	tip := b.hover(figure, at)
	for _, text := range texts {
		if !strings.Contains(tip, text) {
			b.t.Errorf("%s at %v has the tip %q, without %q", figure, at, tip, text)
		}
	}
}

func TestReportInABrowser(t *testing.T) {
	t.Parallel()
	dir, b := cmp.Or(*shots, t.TempDir()), startBrowser(t)
	for name, test := range map[string]func(*browser, string){"runs": realRuns, "first release": firstRelease, "1024 ranks": manyRanks, "256 nodes": manyNodes} {
		t.Run(name, func(t *testing.T) {
			b.t = t
			test(b, dir)
		})
	}
}

func realRuns(b *browser, dir string) {
	shell(b.t, dir, `
		run="gompirun -np 4 --virtual-nodes 2"
		$run gompi bench allreduce --min 0 --max 1M --factor 8 --time 2ms --json > before.json
		GOMPI_ALGORITHM=allreduce=ring $run gompi bench allreduce --min 0 --max 1M --factor 8 --time 2ms --no-parts --json > after.json
		$run --profile-file profile.json --trace trace.json $SELF solver 2 300000 "$HOSTILE" < /dev/null
		gompi report before.json after.json -o overlaid.html
		gompi report before.json -o alone.html
		gompi report profile.json trace.json profile.json -o profile.html`)
	b.checkPage(dir+"/overlaid.html", "before.json, model", "after.json, model", "GOMPI_ALGORITHM=allreduce=ring")
	b.wantTip(figure("Time"), point{400, 100}, "before.json: ", "after.json: ", "(ring)", "after.json, model: ")
	eval[bool](b, `%s.querySelector("button").click()`, figure("Time"))
	if tip := b.hover(figure("Time"), point{400, 100}); strings.Contains(tip, "before.json: ") {
		b.t.Errorf("a curve that is switched off is in the tip %q", tip)
	}
	b.checkPage(dir+"/alone.html", "measured", "model", "99th percentile", "between nodes")
	b.checkPage(dir+"/profile.html", hostile, "rank 2 on ", "holds the others up", "profile/main_test.go:", "Profiles compared", "Trace")
	regions := `document.querySelector("#s0 figure.wide:not(#s0-0 *)")`
	b.wantTip(regions, b.find(regions, "r < 20 && b == 100", 28), "region "+hostile, "rank 2 on ")
	b.resize(420)
	check(os.Rename(dir+"/profile.html", dir+"/narrow.html"))
	b.checkPage(dir + "/narrow.html")
	b.resize(1280)
}

func firstRelease(b *browser, dir string) {
	files, err := filepath.Abs("../../../../cmd/gompi/internal/result/testdata")
	check(err)
	shell(b.t, dir, fmt.Sprintf("gompi report -o first.html '%s'/first-*.json", files))
	b.checkPage(dir+"/first.html", "allreduce", "doubling, because", "Rules")
}

// largeProfile is that of 1,024 ranks on 64 hosts, with a stencil and an all-to-all. Rank 777 is slow,
// and so are the links from host 41.
func largeProfile() *diag.JobProfile {
	const ranks, perHost, elapsed = 1024, 16, 100 * time.Second
	random, profiles, hosts := rand.New(rand.NewPCG(1, 2)), make([]*diag.Profile, ranks), make([]string, ranks)
	about := func(d time.Duration) time.Duration { return time.Duration(float64(d) * (0.9 + 0.2*random.Float64())) }
	for rank := range profiles {
		hosts[rank] = fmt.Sprintf("node%02d", rank/perHost)
		compute := about(45 * time.Second)
		if rank == 777 {
			compute = 88 * time.Second
		}
		p := &diag.Profile{Elapsed: elapsed, Waiting: elapsed - compute, Addressed: map[int]diag.Volume{}, Sent: map[string]uint64{"tcp": 9 << 30}}
		for i, call := range []string{"WaitAll", "Allreduce", "Alltoall", "Barrier"} {
			spent := p.Waiting * time.Duration([]int{50, 30, 15, 5}[i]) / 100
			stats := diag.CallStats{Count: 2000, Bytes: uint64([]int{0, 16000, 64 << 20, 0}[i]), Time: spent, Longest: spent / 100}
			p.AddCalls(call, 0, diag.CommStats{Name: "world"}, stats)
			p.AddCaller(call, fmt.Sprintf("solver/step.go:%d", 40+17*i), stats)
		}
		p.Regions = map[string]diag.RegionStats{
			"stencil": {Spans: diag.CallStats{Count: 2000, Time: compute}}, "halo": {Spans: p.Calls["WaitAll"], Waiting: p.Calls["WaitAll"].Time},
		}
		for peer := range ranks {
			p.Addressed[peer] = diag.Volume{Messages: 2000, Bytes: 64 << 10}
		}
		for _, step := range []int{1, -1, 16, -16, 128, -128} {
			peer := (rank + step + ranks) % ranks
			p.Addressed[peer] = diag.Volume{Messages: 4000, Bytes: 2 << 30}
			link := diag.Link{Peer: peer, Lane: "tcp", Interface: "eth0", Sent: 2 << 30, Speed: about(1100*time.Second).Seconds() * 1e6, Measured: true, RoundTrip: 9e-5, Segments: 1e6}
			if rank/perHost == 41 {
				link.Speed, link.Retransmissions = link.Speed/20, 30000
			}
			if peer/perHost != rank/perHost {
				p.Links = append(p.Links, link)
			}
		}
		p.Carried, profiles[rank] = p.Addressed, p
	}
	j := diag.Merge(profiles, hosts)
	j.Command = []string{"./solver", "-grid", "2048"}
	return j
}

// manyRanks checks that one slow rank of 1,024 can be seen, and found with the mouse.
func manyRanks(b *browser, dir string) {
	writeJSON(dir+"/large.json", largeProfile())
	shell(b.t, dir, "gompi report large.json -o large.html")
	if info, err := os.Stat(dir + "/large.html"); err != nil || info.Size() > 2<<20 {
		b.t.Errorf("the page is large: %v, %v", info, err)
	}
	b.checkPage(dir+"/large.html", "rank 777 on node48 holds the others up", "node41 sends over eth0", "A cell shows the highest of ")
	times := figure("Time of each rank")
	const grey = "r == 180 && g == 188 && b == 200" // of the time outside the library
	tall := b.find(times, grey, 80)
	b.wantTip(times, tall, "rank 777 on node48", "outside the library: 88 s")
	b.click(times, tall)
	b.wantTip(times, b.find(times, grey, 80), "rank 777 on node48")
	b.wantTip(times, point{60, 200}, "rank 7")
	speeds := figure("Speed of a connection")
	b.wantTip(speeds, b.find(speeds, "r < 140 && g < 40", 400), "from host node41", " MB/s")
	traffic := figure("Addressed by the program")
	for range 2 {
		b.click(traffic, point{240, 200})
	}
	b.wantTip(traffic, b.find(traffic, "r < 20 && b == 100", 400), "2 GiB\nfrom rank ")
	b.save("large-zoomed")
	if first := eval[string](b, `{ const t = document.querySelector("#s0-0 details table"); t.rows[0].cells[3].click(); t.rows[1].cells[0].textContent }`); first != "777" {
		b.t.Errorf("the ranks sorted by their time begin with %s", first)
	}
}

// manyNodes shows a result of doctor in which one link of a sample is slow, and a node has a hostile name.
func manyNodes(b *browser, dir string) {
	const size = 256
	var nodes, links []params
	random := rand.New(rand.NewPCG(3, 4))
	for from := range size {
		nodes = append(nodes, params{"name": fmt.Sprintf("gpu-%03d", from), "memory": 11 + random.Float64(), "compute": 30 + random.Float64(), "clockError": 20})
		for step := 1; step < size; step += 1 + step/4 {
			link := params{"from": from, "to": (from + step) % size, "bandwidth": 11 + random.Float64(), "latency": 9 + 3*random.Float64()}
			if from == 100 && step == 1 {
				link["bandwidth"] = 0.5
			}
			links = append(links, link)
		}
	}
	nodes[100]["name"] = hostile
	writeJSON(dir+"/doctor.json", params{
		"kind": "doctor", "version": 1, "nodes": nodes, "run": params{"command": []string{hostile}},
		"networks": []params{{"name": "lanes", "sampled": true, "links": links}, {"name": hostile, "links": links[:1]}},
		"findings": []params{{"text": hostile + " sends to gpu-101 at 500 MB/s"}},
	})
	shell(b.t, dir, `cp doctor.json '<img src=x>.json'; gompi report '<img src=x>.json' -o doctor.html`)
	b.checkPage(dir+"/doctor.html", hostile+" sends to gpu-101", "Rail "+hostile, "<img src=x>.json")
	bandwidth := figure("Bandwidth")
	b.wantTip(bandwidth, b.find(bandwidth, "r < 140 && g < 40", 380), "500 MB/s", "from node "+hostile, "to node gpu-101")
	if eval[int](b, `document.images.length`) > 0 || b.complaints != nil {
		b.t.Errorf("a tip has made an element: %q", b.complaints)
	}
}
