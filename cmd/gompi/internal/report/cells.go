package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gompi/gompi/cmd/gompi/internal/result"
	"github.com/gompi/gompi/cmd/gompi/internal/units"
	"github.com/gompi/gompi/internal/mpi/diag"
)

// This file writes values for tables and facts.

// The units of bench and doctor, in seconds and in bytes a second.
const micro, giga = 1e-6, 1e9

func text(s string) cell { return cell{Text: s} }

func numeric(s string, value float64) cell { return cell{Text: s, Numeric: true, Value: value} }

func count[T int | uint64](n T) cell { return numeric(fmt.Sprint(n), float64(n)) }

func size[T int | uint64](bytes T) cell {
	return numeric(diag.Size(uint64(max(bytes, 0))), float64(bytes))
}

// seconds and rate write 0, which stands for a figure that a file lacks, as a dash.
func seconds[T ~float64](s T) cell {
	if s == 0 {
		return numeric("–", 0)
	}
	return numeric(strings.Replace(units.Time(float64(s)), "us", "µs", 1), float64(s))
}

func rate(speed float64) cell {
	if speed == 0 {
		return numeric("–", 0)
	}
	return numeric(diag.Rate(speed), speed)
}

// share is a percentage, with a bar.
func share(part, whole diag.Seconds) cell {
	return withBar(numeric(diag.Share(part, whole), float64(part/max(whole, 1e-9))), 1)
}

// withBar draws a bar that is full at the value most.
func withBar(c cell, most float64) cell {
	if most > 0 && c.Value > 0 {
		c.Bar = float64(int(1000*min(c.Value/most, 1))) / 10
	}
	return c
}

func when(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format("2006-01-02 15:04:05 -07:00")
}

// counted writes "1 rank" or "2 ranks".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// someOf lists the first names.
func someOf(names []string) string {
	const most = 6
	if len(names) > most {
		return strings.Join(names[:most], ", ") + fmt.Sprintf(" and %d more", len(names)-most)
	}
	return strings.Join(names, ", ")
}

func hostsOf(r *result.Run) string {
	var names []string
	for _, h := range r.Hosts {
		names = append(names, h.Name)
	}
	distinct, _ := distinctHosts(names)
	return someOf(distinct)
}
