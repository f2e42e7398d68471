package guest

import (
	"cmp"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
)

// An architecture is all that differs between kinds of guest.
type architecture struct {
	goarch         string
	kernelVariable string
	emulatorName   string
	board          []string
	console        string
}

// The vendor decides how Linux learns of threads and cores, and QEMU's default hides the threads.
var amd64 = architecture{
	goarch: "amd64", kernelVariable: "GOMPI_TEST_KERNEL", emulatorName: "qemu-system-x86_64",
	board: []string{"-machine", "pc", "-cpu", "max,vendor=GenuineIntel,la57=off"}, console: "ttyS0",
}

func (a architecture) runsHostPrograms() bool {
	return runtime.GOOS == "linux" && runtime.GOARCH == a.goarch
}

// A machine is an architecture with the paths of its tools.
type machine struct {
	architecture
	kernel, emulator, busybox string
}

// exports lists the folders that the guest mounts. The index of each is its tag.
func (m machine) exports(dir string, o Options) []Share {
	return append([]Share{{Path: "/usr"}, {Path: "/etc"}, {Path: filepath.Join(m.kernel, "lib/modules")}, {Path: dir, Writable: true}}, o.Shares...)
}

func (m machine) arguments(dir string, o Options) []string {
	sockets, cores, threads := max(o.Sockets, 1), max(o.CoresPerSocket, 1), max(o.ThreadsPerCore, 1)
	memory := cmp.Or(o.MemoryMiB, 1024)
	kernelArgs := append([]string{"console=" + m.console, "quiet", "panic=-1", "mitigations=off", "cryptomgr.notests", "no_timer_check", "nosoftlockup"}, o.KernelArgs...)
	// One thread runs all processors: on a loaded host, several would spin for one that has no core.
	args := append([]string{
		"-accel", "tcg,thread=single", "-nic", "none", "-nodefaults", "-no-user-config", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-m", fmt.Sprint(memory), "-smp", fmt.Sprintf("sockets=%d,cores=%d,threads=%d", sockets, cores, threads),
		"-kernel", filepath.Join(m.kernel, "vmlinux"), "-initrd", filepath.Join(dir, "initramfs"), "-append", strings.Join(kernelArgs, " "),
	}, m.board...)
	for node := range o.NUMANodes {
		each := sockets * cores * threads / o.NUMANodes
		args = append(args,
			"-object", fmt.Sprintf("memory-backend-ram,id=memory%d,size=%dM", node, memory/o.NUMANodes),
			"-numa", fmt.Sprintf("node,memdev=memory%d,cpus=%d-%d", node, node*each, (node+1)*each-1))
	}
	for tag, share := range m.exports(dir, o) {
		export := fmt.Sprintf("local,mount_tag=share%d,security_model=none,multidevs=remap,path=%s", tag, strings.ReplaceAll(share.Path, ",", ",,"))
		if !share.Writable {
			export += ",readonly=on"
		}
		args = append(args, "-virtfs", export)
	}
	return args
}
