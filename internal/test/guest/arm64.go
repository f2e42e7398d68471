package guest

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gompi/gompi/internal/test/testenv"
)

// The host's programs cannot run on arm64, so that guest has only an initramfs, and reports on its console.
const arm64Init = `#!/busybox sh
/busybox mkdir -p /bin /proc /sys /dev /tmp
/busybox --install -s /bin
export PATH=/bin HOME=/tmp
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs devtmpfs /dev
ln -s /proc/self/fd /dev/fd
hostname guest
ip link set lo up
sh -ex /script </dev/null 2>&1
echo "the script's status is $?."
poweroff -f
`

// RunOnArm64 boots an arm64 guest with two processors, whose root is a copy of a folder of static
// programs, and runs a script there under busybox. It returns the console's text, and fails the test
// if the script does. The emulator does not show weak memory ordering.
func RunOnArm64(t testing.TB, root, script string) string {
	t.Helper()
	kernel, emulator := arm64Tools(t)
	err := errors.Join(
		os.WriteFile(filepath.Join(root, "init"), []byte(arm64Init), 0o755),
		os.WriteFile(filepath.Join(root, "script"), []byte(script), 0o644),
		copyFile(filepath.Join(root, "busybox"), filepath.Join(kernel, "busybox")),
	)
	initramfs := filepath.Join(t.TempDir(), "initramfs")
	if err == nil {
		err = pack(initramfs, root, testenv.Program(t, "busybox"))
	}
	if err != nil {
		t.Fatalf("preparing the guest: %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	qemu := exec.CommandContext(ctx, emulator, "-machine", "virt", "-cpu", "neoverse-n1", "-smp", "2", "-m", "2048", "-accel", "tcg",
		"-nic", "none", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-kernel", filepath.Join(kernel, "vmlinuz"), "-initrd", initramfs, "-append", "console=ttyAMA0 quiet panic=-1 mitigations=off cryptomgr.notests")
	endWithParent(qemu)
	console, err := qemu.CombinedOutput()
	if !strings.Contains(string(console), "the script's status is 0.") {
		t.Fatalf("the guest's script has failed (qemu: %v; timeout: %v)\n%s", err, ctx.Err(), console)
	}
	return string(console)
}

// NeedArm64 skips the test unless RunOnArm64 has its tools, so that nothing is built in vain.
func NeedArm64(t testing.TB) { arm64Tools(t) }

func arm64Tools(t testing.TB) (kernel, emulator string) {
	t.Helper()
	const variable = "GOMPI_TEST_KERNEL_ARM64"
	if os.Getenv(variable) == "" {
		testenv.Missing(t, variable+" does not name a folder that .ci/guest-kernel-arm64 has filled")
	}
	return os.Getenv(variable), testenv.Program(t, "qemu-system-aarch64")
}
