package source

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A C program's debugging information may be damaged, or come from any compiler.
func FuzzFind(f *testing.F) {
	const source = "static inline __attribute__((always_inline)) int inner(int *p) {\n return *p;\n}\nint outer(int *p) { return inner(p); }\n"
	path := filepath.Join(f.TempDir(), "program")
	for _, version := range []string{"-gdwarf-4", "-gdwarf-5"} {
		compile := exec.Command("gcc", version, "-shared", "-nostdlib", "-Wl,-N,-Ttext=0x1000,--build-id=none", "-x", "c", "-", "-o", path)
		compile.Stdin = strings.NewReader(source)
		if output, err := compile.CombinedOutput(); err != nil {
			f.Skipf("gcc cannot make an ELF file: %v: %s", err, output)
		}
		inlined := false
		for address := range uint64(64) {
			place := new(Index).Find(path, 0x1000+address)
			inlined = inlined || place.Line == 2 && place.Inlined == "inner"
		}
		seed, err := os.ReadFile(path)
		if err != nil || !inlined {
			f.Fatalf("with %s, the inlined line is not found: %v", version, err)
		}
		f.Add(seed, uint16(0x1010))
	}
	f.Fuzz(func(t *testing.T, file []byte, address uint16) {
		if err := os.WriteFile(path, file, 0o666); err != nil {
			t.Fatal(err)
		}
		var x Index
		if first, again := x.Find(path, uint64(address)), x.Find(path, uint64(address)); first != again {
			t.Errorf("got %+v, and then %+v", first, again)
		}
	})
}
