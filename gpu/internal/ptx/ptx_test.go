package ptx

import (
	"slices"
	"strings"
	"testing"
)

const module = `// .entry hidden(.param .u8 x)
.visible .entry none() { ret; }
.visible .entry scale(
	.param .u64 .ptr .global .align 4 data, /* a comment, with a comma */
	.param .f32 by,
	.param .align 8 .b8 array[48]
) { ret; }`

func TestParameters(t *testing.T) {
	for _, text := range []string{module, "\ufeff" + strings.ReplaceAll(module, "\n", "\r\n") + "\x00"} {
		got, err := Parameters(Clean([]byte(text)), "scale")
		if want := []Parameter{{Integer, 8}, {Float, 4}, {Bits, 48}}; err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
	if _, err := Parameters([]byte(module), "hidden"); err == nil || !strings.Contains(err.Error(), `["none" "scale"]`) {
		t.Errorf("a kernel in a comment gave %v", err)
	}
}

func FuzzImage(f *testing.F) {
	f.Add([]byte(module))
	f.Add([]byte("\x50\xed\x55\xba\x01\x00\x10\x00\x02\x00\x00\x00\x00\x00\x00\x00ab"))
	f.Add([]byte("\x7fELF" + strings.Repeat("\x00", 14) + "\xbe\x00" + strings.Repeat("\x00", 44)))
	f.Fuzz(func(t *testing.T, image []byte) {
		if CheckBinary(image) == nil && len(image) < 16 {
			t.Errorf("%d bytes passed as machine code", len(image))
		}
		params, _ := Parameters(Clean(image), "scale")
		for _, p := range params {
			if p.Size < 0 || !p.Takes(Bits, p.Size) {
				t.Errorf("no argument suits %v", p)
			}
		}
	})
}
