package main

import (
	"errors"
	"image"
	"image/color"
	"image/png"
	"os"
	"slices"
)

// draw writes the plate as a PNG, from black for its coldest cell, through red
// and yellow, to white for its hottest.
func draw(name string, plate []float64, n int) error {
	coldest, hottest := slices.Min(plate), slices.Max(plate)
	picture := image.NewRGBA(image.Rect(0, 0, n, n))
	for i, temperature := range plate {
		level := 3 * (temperature - coldest) / max(hottest-coldest, 1e-300)
		shade := func(from float64) uint8 { return uint8(255 * min(max(level-from, 0), 1)) }
		picture.SetRGBA(i%n, i/n, color.RGBA{R: shade(0), G: shade(1), B: shade(2), A: 255})
	}
	f, err := os.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(png.Encode(f, picture), f.Close())
}
