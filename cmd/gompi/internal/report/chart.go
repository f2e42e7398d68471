package report

import (
	"maps"
	"math"
	"slices"
	"strconv"
)

// A chart is what page.js needs to draw one. One of Curves, Map and Columns is set.
type chart struct {
	Title string `json:"title"`
	Unit  unit   `json:"unit"`
	// Wide charts take a row of their own.
	Wide bool `json:"-"`

	Curves  []*curve `json:"curves,omitempty"`
	Map     *heatMap `json:"map,omitempty"`
	Columns *columns `json:"columns,omitempty"`
}

func (c *chart) empty() bool {
	return c.Curves == nil && c.Columns == nil && (c.Map == nil || len(c.Map.cells) == 0)
}

// A unit says how page.js writes a value, and for curves which scale it takes.
type unit string

const (
	inSeconds unit = "seconds"
	inBytes   unit = "bytes"
	inRate    unit = "rate" // bytes a second
	inShare   unit = "share"
)

// A number is a value in a chart. In JSON it has no more digits than a chart shows.
type number float64

func (n number) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(n)) || math.IsInf(float64(n), 0) {
		return []byte("0"), nil
	}
	return strconv.AppendFloat(nil, float64(n), 'g', 5, 64), nil
}

// A curve gives a value for each size.
type curve struct {
	Name   string   `json:"name"`
	Color  int      `json:"color"`
	Dashed bool     `json:"dashed,omitempty"`
	Sizes  []int    `json:"sizes"`
	Values []number `json:"values"`
	// Notes are shown beside the values.
	Notes []string `json:"notes"`
}

// plot adds a point to the curve of that name, unless the value is 0. Sizes must come in order.
func (c *chart) plot(style curve, size int, value float64, note string) {
	if !(value > 0) {
		return
	}
	i := slices.IndexFunc(c.Curves, func(other *curve) bool { return other.Name == style.Name && other.Color == style.Color })
	if i < 0 {
		i, c.Curves = len(c.Curves), append(c.Curves, &style)
	}
	line := c.Curves[i]
	line.Sizes, line.Values, line.Notes = append(line.Sizes, size), append(line.Values, number(value)), append(line.Notes, note)
}

// colorFor returns the colour of the curve with this name, or else an unused one from first on.
func (c *chart) colorFor(name string, first int) int {
	for _, other := range c.Curves {
		if other.Name == name {
			return other.Color
		}
		first = max(first, other.Color+1)
	}
	return first
}

// An axis is a row of things, such as ranks or hosts.
type axis struct {
	// Title is what the axis shows, and Noun what each thing is.
	Title  string   `json:"title"`
	Noun   string   `json:"noun"`
	Labels []string `json:"labels"`
	// Details, if any, are shown beside the labels.
	Details []string `json:"details,omitempty"`
}

// rankAxis has a rank for each of the hosts.
func rankAxis(hosts []string) axis {
	a := axis{Title: "rank", Noun: "rank", Details: hosts}
	for rank := range hosts {
		a.Labels = append(a.Labels, strconv.Itoa(rank))
	}
	return a
}

// A heatMap has a value for some pairs of a row and a column.
type heatMap struct {
	Rows    axis `json:"rows"`
	Columns axis `json:"columns"`
	// Worse says which values stand out, and stand for a block of cells that is drawn as one.
	Worse direction `json:"worse"`
	// Gaps has the distance of each cell from the last, counting along the rows from -1.
	Gaps   []int    `json:"gaps"`
	Values []number `json:"values"`

	cells map[int]number
}

type direction string

const (
	low     direction = "low"
	high    direction = "high"
	neither direction = "neither" // a block shows its highest
)

func newMap(title string, u unit, worse direction, rows, columns axis) *chart {
	return &chart{Title: title, Unit: u, Map: &heatMap{Rows: rows, Columns: columns, Worse: worse, cells: map[int]number{}}}
}

// pairMap is a heat map from each thing to each.
func pairMap(title string, u unit, worse direction, things axis) *chart {
	from, to := things, things
	from.Title, to.Title = "from "+things.Noun, "to "+things.Noun
	return newMap(title, u, worse, from, to)
}

func (c *chart) set(row, column int, value float64) {
	c.Map.cells[row*len(c.Map.Columns.Labels)+column] = number(value)
}

// pack fills in Gaps and Values.
func (m *heatMap) pack() {
	last := -1
	for _, index := range slices.Sorted(maps.Keys(m.cells)) {
		m.Gaps, m.Values, last = append(m.Gaps, index-last), append(m.Values, m.cells[index]), index
	}
}

// columns is a stack of layers for each thing. Of several that are drawn as one, that with the
// highest first layer is shown.
type columns struct {
	Axis   axis    `json:"axis"`
	Layers []layer `json:"layers"`
}

type layer struct {
	Name   string   `json:"name"`
	Values []number `json:"values"`
}
