package guest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The first process makes the root file system, and hands over to the second stage. The root is a
// tmpfs of its own, because mount namespaces and NFS cannot work from the initramfs.
const firstStage = `#!/busybox sh
set -e
/busybox mkdir /bin /new
/busybox --install -s /bin
export PATH=/bin
for module in /modules/*; do insmod $module; done
mount -t tmpfs -o mode=755 root /new
cd /new
mkdir -p proc sys dev run root var/lib var/log mnt .guest
mkdir -m 1777 tmp var/tmp
ln -s ../run var/run
for name in bin sbin lib lib64; do ln -s usr/$name $name; done
share() { mkdir -p "/new$2"; mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,$3 share$1 "/new$2"; }
overlay() {
	share $1 /.guest/$2/host ro,cache=loose
	mkdir $2 .guest/$2/upper .guest/$2/work
	mount -t overlay -o lowerdir=.guest/$2/host,upperdir=.guest/$2/upper,workdir=.guest/$2/work overlay $2
}
overlay 0 usr
overlay 1 etc
share 2 /usr/lib/modules ro,cache=loose
share 3 /.guest/run rw
%s
mount -t proc proc proc
mount -t sysfs sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t devtmpfs devtmpfs dev
mkdir dev/shm dev/pts
mount -t tmpfs tmpfs dev/shm
mount -t devpts devpts dev/pts
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin; ln -s fd/1 dev/stdout; ln -s fd/2 dev/stderr
hostname guest
rm -f etc/hosts
echo 127.0.0.1 localhost guest >etc/hosts
ip link set lo up
cp /busybox .guest/busybox
exec switch_root /new /.guest/busybox sh /.guest/run/second-stage
`

// The second stage stays the first process, so it also reaps orphans.
const secondStage = `cd /tmp
/usr/bin/env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root %s /bin/bash -e /.guest/run/script </dev/null >>/.guest/run/output 2>&1
echo $? >/.guest/run/status
/.guest/busybox reboot -nf
`

// prepare writes the initramfs and the scripts into dir.
func (m machine) prepare(dir string, o Options) error {
	var mounts strings.Builder
	exports := m.exports(dir, o)
	for tag := len(exports) - len(o.Shares); tag < len(exports); tag++ {
		mode := "ro,cache=loose"
		if exports[tag].Writable {
			mode = "rw,cache=mmap"
		}
		fmt.Fprintf(&mounts, "share %d %s %s\n", tag, Quote(exports[tag].Path), mode)
	}
	script := o.Script + "\n"
	if len(o.Modules) > 0 {
		script = "modprobe -a " + Quote(o.Modules...) + "\n" + script
	}
	root := filepath.Join(dir, "root")
	err := errors.Join(
		os.MkdirAll(filepath.Join(root, "modules"), 0o755),
		os.WriteFile(filepath.Join(dir, "script"), []byte(script), 0o644),
		os.WriteFile(filepath.Join(dir, "second-stage"), fmt.Appendf(nil, secondStage, Quote(append([]string{insideVariable + "=1"}, o.Env...)...)), 0o644),
		os.WriteFile(filepath.Join(root, "init"), fmt.Appendf(nil, firstStage, &mounts), 0o755),
		copyFile(filepath.Join(root, "busybox"), m.busybox),
		m.copyBootModules(filepath.Join(root, "modules")),
	)
	if err != nil {
		return err
	}
	return pack(filepath.Join(dir, "initramfs"), root, m.busybox)
}

// pack makes an initramfs of a folder, with the host's busybox.
func pack(initramfs, root, busybox string) error {
	cpio := exec.Command("sh", "-c", `"$0" find . | "$0" cpio -o -H newc >"$1"`, busybox, initramfs)
	cpio.Dir = root
	if out, err := cpio.CombinedOutput(); err != nil {
		return fmt.Errorf("cpio: %w: %s", err, out)
	}
	return nil
}

// copyBootModules copies the modules that mounting needs, named so that they sort in the order of loading.
func (m machine) copyBootModules(to string) error {
	versions, err := os.ReadDir(filepath.Join(m.kernel, "lib/modules"))
	if err != nil || len(versions) != 1 {
		return fmt.Errorf("%s must hold the modules of one kernel: %w", m.kernel, err)
	}
	modprobe, err := exec.LookPath("modprobe")
	if err != nil {
		modprobe = "/usr/sbin/modprobe"
	}
	out, err := exec.Command(modprobe, "-d", m.kernel, "-S", versions[0].Name(), "--show-depends", "-a", "virtio_pci", "9pnet_virtio", "9p", "overlay").Output()
	if err != nil {
		return fmt.Errorf("modprobe: %w", err)
	}
	seen := map[string]bool{}
	for line := range strings.Lines(string(out)) {
		path, loadable := strings.CutPrefix(strings.TrimSpace(line), "insmod ")
		if !loadable || seen[path] {
			continue
		}
		seen[path] = true
		if err := copyFile(filepath.Join(to, fmt.Sprintf("%02d-%s", len(seen), filepath.Base(path))), path); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(to, from string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o755)
}
