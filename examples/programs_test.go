//go:build !race

package examples

import (
	"bytes"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHeat(t *testing.T) {
	var pictures [][]byte
	for _, ranks := range []int{1, 6} {
		name := filepath.Join(t.TempDir(), "a plate.png")
		wantText(t, output(t, ranks, "heat", "-n", "50", "-steps", "41", "-o", name), "match the exact solution")
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		pictures = append(pictures, data)
	}
	picture, err := png.Decode(bytes.NewReader(pictures[0]))
	if err != nil || picture.Bounds().Dx() != 50 || picture.At(0, 0) == picture.At(25, 25) {
		t.Errorf("the picture is not of a warm plate of 50 cells (%v)", err)
	}
	if !bytes.Equal(pictures[0], pictures[1]) {
		t.Error("1 rank and 6 ranks drew different pictures")
	}
	wantText(t, failureOutput(t, 3, "heat", "-n", "2"), "-n goes from 3")
}

func TestHeatRestartsWithTheSameBits(t *testing.T) {
	run := func(ranks int, folder, steps string) string {
		return output(t, ranks, "heat", "-n", "50", "-steps", steps, "-every", "10", "-checkpoint", folder, "-o", filepath.Join(t.TempDir(), "plate.png"))
	}
	whole, resumed := t.TempDir(), filepath.Join(t.TempDir(), "new [folder]")
	run(1, whole, "40")
	run(4, resumed, "23")
	wantText(t, run(3, resumed, "40"), "resuming after step 23", "match the exact solution")
	want, _ := os.ReadFile(filepath.Join(whole, "step-40.npy"))
	got, err := os.ReadFile(filepath.Join(resumed, "step-40.npy"))
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("the resumed run ended with another plate (%v)", err)
	}
	if left, _ := os.ReadDir(resumed); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestWordcount(t *testing.T) {
	var files []string
	for _, text := range []string{strings.Repeat("The cat, the Été;\n", 30_000), "", "cat\xff dog"} {
		files = append(files, filepath.Join(t.TempDir(), "some text"))
		if err := os.WriteFile(files[len(files)-1], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const want = "   60000 the\n   30001 cat\n   30000 été\n120002 words, 4 of them different\n"
	for _, ranks := range []int{1, 3} {
		if got := output(t, ranks, "wordcount", append([]string{"-top", "3"}, files...)...); got != want {
			t.Errorf("%d ranks printed:\n%s", ranks, got)
		}
	}
	wantText(t, failureOutput(t, 2, "wordcount", files[0]+" missing"), "some text missing: no such file")
}

func TestMatmul(t *testing.T) {
	wantText(t, output(t, 3, "matmul", "-n", "200"), "200 x 200 product is right")
	wantText(t, output(t, 4, "matmul", "-n", "2"), "2 x 2 product is right")
	wantText(t, failureOutput(t, 1, "matmul", "-n", "0"), "-n is 0")
}
