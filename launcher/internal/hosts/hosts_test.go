package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi/gompi/internal/launcher/textfile"
)

// show writes hosts as "user@name/slots/max:port ...", or the error.
func show(hosts []Host, err error) string {
	if err != nil {
		return err.Error()
	}
	var parts []string
	for _, h := range hosts {
		part := fmt.Sprint(h.Name, "/", h.Slots)
		if h.User != "" {
			part = h.User + "@" + part
		}
		if h.MaxSlots != 0 {
			part += fmt.Sprint("/", h.MaxSlots)
		}
		if h.Port != 0 {
			part += fmt.Sprint(":", h.Port)
		}
		if h.Rack != "" {
			part += " in " + h.Rack
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

// expect compares got with want, or with its start if want ends in "...".
func expect(t *testing.T, input, got, want string) {
	t.Helper()
	if start, partial := strings.CutSuffix(want, "..."); got != want && (!partial || !strings.HasPrefix(got, start)) {
		t.Errorf("%q:\n got %s\nwant %s", input, got, want)
	}
}

func parseFile(path string, data []byte) ([]Host, error) {
	l, err := parseText(path, textfile.Decode(data))
	return l.hosts, err
}

func TestParseList(t *testing.T) {
	for text, want := range map[string]string{
		"a:2,b":                     "a/2 b/1",
		" a , b:3 ,A,":              "a/2 b/3",
		"me@n1.example.org:4":       "me@n1.example.org/4",
		"me@corp@a":                 "me@corp@a/1",
		"[fd00::1]:2,FD00:0::1,::1": "fd00::1/3 ::1/1",
		"fe80::1%eth0":              "fe80::1%eth0/1",
		",":                         "the host list names no host",
		"a:x":                       `host list entry "a:x": the slot count is "x", not a whole number from 0 to 1048576`,
		"a:-1":                      `host list entry "a:-1": the slot count is...`,
		"-oX=y":                     `host list entry "-oX=y": "-oX=y" is not a host name...`,
		"-x@a":                      `host list entry "-x@a": "-x" is not a user name`,
		"a;b":                       `host list entry "a;b": "a;b" is not a host name...`,
		"fe80::1%$(x)":              `host list entry "fe80::1%$(x)": "fe80::1%$(x)" is not host:slots...`,
		"[::1":                      `host list entry "[::1": "[::1" is not of the form...`,
		"x@a,y@a":                   `host list entry "y@a": a has the user y here but x earlier`,
	} {
		expect(t, text, show(ParseList(text)), want)
	}
}

func TestHostfile(t *testing.T) {
	for text, want := range map[string]string{
		"a slots=2\nb slots=3 max_slots=4\n":          "a/2 b/3/4",
		"a:2\nb:3 user=me":                            "a/2 me@b/3",
		"a\nb\na\nA.\n":                               "a/3 b/1",
		"\ufeff# hosts\r\n a\tSLOTS = 2 # big\r\nb\r": "a/2 b/1",
		"a : 2\rb: 3\rc\u00a0slots=1\u200b\n\x1a":     "a/2 b/3 c/1",
		"\xff\xfea\x00:\x002\x00\r\x00\n\x00":         "a/2",
		"\xfe\xff\x00a\x00:\x002":                     "a/2",
		"# caf\xe9\na // old\n":                       "a/1",
		"fd00:: slots=2\n[fd00::2]:3\n":               "fd00::/2 fd00::2/3",
		"a max-slots=4 port=2222\nhead slots=0":       "a/4/4:2222 head/0",
		"# nothing\n":                                 "f: the hostfile names no host",
		"a\r\n\r\nb slots=two":                        `f:3: slots is "two", not a whole number from 0 to 1048576`,
		"a slot=2":                                    `f:1: unknown setting "slot"...`,
		"a 4":                                         `f:1: unexpected "4" after a...`,
		"a:2 slots=3":                                 "f:1: the slot count is given twice",
		"a slots=3 max_slots=2":                       "f:1: a has 3 slots but max_slots=2",
		"a ifhn=10.0.0.1":                             "f:1: ifhn is not supported: choose interfaces with --iface",
		"slots=4":                                     `f:1: "slots=4" is not a host name...`,
	} {
		expect(t, text, show(parseFile("f", []byte(text))), want)
	}
}

func TestHostfileRacks(t *testing.T) {
	for text, want := range map[string]string{
		"a rack=r1\nb:2 RACK = row2/r3 # far\r\na": "a/2 in r1 b/2 in row2/r3",
		"a rack=r1\na rack=r2":                     `f:2: a is in the rack "r2" here but "r1" earlier`,
		"a rack=r1 rack=r2":                        "f:1: the rack is given twice",
		"a rack=":                                  `f:1: "" is not a rack...`,
		"a rack=row/":                              `f:1: "row/" is not a rack...`,
		"a rack=1/2/3/4/5/6/7/8/9":                 "f:1: a rack's path is limited to 8 levels",
	} {
		expect(t, text, show(parseFile("f", []byte(text))), want)
	}
	available, _ := parseFile("f", []byte("a rack=r1\nb rack=r2"))
	chosen, _ := ParseList("b:4")
	expect(t, "-H b:4", show(Select(available, chosen, "f")), "b/4 in r2")
}

func TestReadFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hosts")
	expect(t, path, show(ReadFile(path)), "hostfile: open "+path+": no such file or directory")
	if err := os.WriteFile(path, []byte("a:2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, path, show(ReadFile(path)), "a/2")
	expect(t, "endless", show(ReadFile("/dev/zero")), "/dev/zero: a hostfile is limited to 16 MiB")
}

func TestSelect(t *testing.T) {
	available, _ := ParseList("me@a:4,b:4,c:4")
	for text, want := range map[string]string{
		"C,a":     "c/4 me@a/4",
		"b:1,a,a": "b/1 me@a/2",
		"d":       "host d is not in the hostfile",
	} {
		chosen, _ := ParseList(text)
		expect(t, text, show(Select(available, chosen, "the hostfile")), want)
	}
}

func allocated(env map[string]string) ([]Host, error) {
	a, err := FromEnvironment(func(name string) string { return env[name] })
	if err != nil {
		return nil, err
	}
	return a.Hosts, nil
}

func TestFromSlurm(t *testing.T) {
	for _, c := range []struct{ nodes, tasks, cpus, want string }{
		{"", "", "", ""},
		{"n[08-10,12],gpu", "2(x3),1,4", "8(x5)", "n08/2 n09/2 n10/2 n12/1 gpu/4"},
		{"r[1-2]n[9-10]-ib", "1", "3(x4)", "r1n9-ib/3 r1n10-ib/3 r2n9-ib/3 r2n10-ib/3"},
		{"n[1-2]", "1", "", "neither SLURM_TASKS_PER_NODE nor..."},
		{"n[1-2", "1", "", `SLURM_JOB_NODELIST="n[1-2": a [ is not closed`},
		{"n[2-1]", "1", "", `SLURM_JOB_NODELIST="n[2-1]": "2-1" is not a number or a rising range`},
		{"n[0-999]x[0-999]", "1", "", `SLURM_JOB_NODELIST="n[0-999]x[0-999]": more than 65536 hosts`},
		{"n", "1(x)", "", `SLURM_TASKS_PER_NODE="1(x)": a repeat count is...`},
	} {
		env := map[string]string{"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": c.nodes, "SLURM_TASKS_PER_NODE": c.tasks, "SLURM_JOB_CPUS_PER_NODE": c.cpus}
		expect(t, c.nodes, show(allocated(env)), c.want)
	}
}

func TestOtherSchedulers(t *testing.T) {
	const pbs, lsf, gridEngine = "PBS_JOBID=1 PBS_NODEFILE=FILE", "LSB_JOBID=1 ", "JOB_ID=1 PE_HOSTFILE=FILE"
	for _, c := range []struct{ variables, file, want string }{
		{pbs, "a.x\na.x\nb\na.x\n", "a.x/3 b/1"},
		{pbs, "", "PBS_NODEFILE: ..."},
		{"PBS_NODEFILE=FILE", "a\n", ""},
		{gridEngine, "a 2 all.q@a UNDEFINED\nb 1 all.q@b 0,0:0,1\na 3 long.q@a <NULL>\n", "a/5 b/1"},
		{gridEngine, "\ufeffa 2 all.q@a UNDEFINED\rb 1 all.q@b UNDEFINED\r", "a/2 b/1"},
		{gridEngine, "a\n", "PE_HOSTFILE: ..."},
		{gridEngine, "-oProxyCommand=x 2\n", "PE_HOSTFILE: ..."},
		{"JOB_ID=1", "", ""},
		{lsf + "LSB_MCPU_HOSTS=a~2~b~4~ LSB_HOSTS=a", "", "a/2 b/4"},
		{lsf + "LSB_DJOB_HOSTFILE=FILE", "a\nb\nb\n", "a/1 b/2"},
		{lsf + "LSB_HOSTS=a~a~b", "", "a/2 b/1"},
		{lsf + "LSB_MCPU_HOSTS=a~2~b", "", `LSB_MCPU_HOSTS: "b" has no count of slots`},
		{lsf + "LSB_MCPU_HOSTS=a~b", "", `LSB_MCPU_HOSTS: the slot count is "b"...`},
		{"SLURM_JOB_ID=1 SLURM_JOB_NODELIST=a SLURM_TASKS_PER_NODE=1 SLURM_JOB_NODELIST_HET_GROUP_0=a SLURM_TASKS_PER_NODE_HET_GROUP_0=1 " +
			"SLURM_JOB_NODELIST_HET_GROUP_1=n[1-2] SLURM_JOB_CPUS_PER_NODE_HET_GROUP_1=4(x2) " + pbs, "b\n", "a/1 n1/4 n2/4"},
	} {
		path := filepath.Join(t.TempDir(), "hosts")
		if err := os.WriteFile(path, []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		env := map[string]string{}
		for entry := range strings.FieldsSeq(c.variables) {
			name, value, _ := strings.Cut(entry, "=")
			env[name] = strings.ReplaceAll(value, "~", " ")
			if value == "FILE" {
				env[name] = path
			}
		}
		expect(t, c.variables, show(allocated(env)), c.want)
	}
}

func FuzzHostfile(f *testing.F) {
	f.Add("me@a slots = 2 max_slots=3\r\n[::1]:2 # x")
	f.Add("n[1-3,05],x")
	f.Fuzz(func(t *testing.T, text string) {
		hosts, _ := parseFile("f", []byte(text))
		names, _ := expandNodeList(text)
		for _, h := range hosts {
			names = append(names, h.User+h.Name)
		}
		for _, name := range names {
			if name == "" || name[0] == '-' || strings.ContainsAny(name, " \t\n'\"`$;&|<>()*?\\") {
				t.Errorf("accepted the name %q", name)
			}
		}
	})
}
