// Package units parses and prints the sizes, rates and times of the tools. It
// owns their notation, and does no I/O.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/gompi/gompi/internal/base/setting"
)

// Size is a number of bytes, and a flag's value.
type Size int

// Set reads a size such as 4096, 64K or 16MiB.
func (s *Size) Set(text string) error {
	n, err := setting.ParseSize(text)
	*s = Size(n)
	return err
}

// String uses the largest unit that divides s.
func (s Size) String() string {
	unit := "B"
	for _, next := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if s == 0 || s%1024 != 0 {
			break
		}
		s, unit = s/1024, next
	}
	return fmt.Sprint(int(s), " ", unit)
}

// Rate is a number of bytes per second, and a flag's value.
type Rate float64

// Set reads a rate such as 450GB/s or 100Gbit/s. Prefixes are powers of 1000.
// The unit is required, because bits and bytes are easily confused.
func (r *Rate) Set(text string) error {
	number, scale := strings.TrimSuffix(strings.TrimSpace(text), "/s"), 0.0
	for _, unit := range []struct {
		suffix string
		bytes  float64
	}{{"B", 1}, {"bit", 0.125}, {"bps", 0.125}, {"b", 0.125}} {
		if rest, ok := strings.CutSuffix(number, unit.suffix); ok {
			number, scale = rest, unit.bytes
			break
		}
	}
	for i, prefix := range []string{"K", "M", "G", "T"} {
		if rest, ok := strings.CutSuffix(strings.ToUpper(number), prefix); ok {
			number, scale = rest, scale*math.Pow(1000, float64(i+1))
			break
		}
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	n *= scale
	if err != nil || !(n > 0) || math.IsInf(n, 0) {
		return fmt.Errorf("%q is not a rate such as 450GB/s or 100Gbit/s", text)
	}
	*r = Rate(n)
	return nil
}

func (r Rate) String() string { return fmt.Sprintf("%.4g GB/s", float64(r)/1e9) }

// Time prints seconds to three significant digits or more.
func Time(seconds float64) string {
	value, unit := seconds*1e6, "us"
	switch {
	case seconds >= 1:
		value, unit = seconds, "s"
	case seconds >= time.Millisecond.Seconds():
		value, unit = seconds*1e3, "ms"
	}
	switch {
	case value >= 100 || value == 0:
		return fmt.Sprintf("%.0f %s", value, unit)
	case value >= 10:
		return fmt.Sprintf("%.1f %s", value, unit)
	}
	return fmt.Sprintf("%.2f %s", value, unit)
}

// Round keeps so many significant digits.
func Round(x float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64) // it reads what it has printed
	return rounded
}

// Plural prints a number of things whose plural ends in s.
func Plural(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprint(n, " ", thing, "s")
}
