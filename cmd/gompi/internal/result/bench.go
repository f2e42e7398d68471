package result

// Bench is what gompi bench --json prints.
type Bench struct {
	Kind     Kind  `json:"kind"`
	Version  int   `json:"version"`
	Run      *Run  `json:"run,omitempty"`
	Ranks    int   `json:"ranks"`
	Nodes    int   `json:"nodes"`
	Reducers int   `json:"reducers"`
	Root     int   `json:"root"`
	InPlace  bool  `json:"inPlace"`
	Device   bool  `json:"device"`
	Wrong    int   `json:"wrong"`
	Rows     []Row `json:"rows"`
}

// Row is the result of one test at one size, which may be 0.
type Row struct {
	Test string `json:"test"`
	// Type is that of the elements, and Op the reduction, if the test has one.
	// Parse fills them in for a file of the first release.
	Type  string `json:"type"`
	Op    string `json:"op,omitempty"`
	Bytes int    `json:"size"`
	Count int    `json:"count"`
	Calls int    `json:"iters"`
	Timing
	Wrong int `json:"wrong"`
	// Rate is the operations per second of all pairs.
	Rate float64 `json:"rate,omitempty"`
	// Race has each algorithm's time under --compare, and Ratio is the time of
	// Algorithm divided by the best.
	Race  map[string]float64 `json:"race,omitempty"`
	Ratio float64            `json:"ratio,omitempty"`

	// Batches has the time of each of the batches that Time is the mean of.
	// Their spread is the noise.
	Batches      []float64     `json:"batches,omitempty"`
	Distribution *Distribution `json:"distribution,omitempty"`
	Overlap      *Overlap      `json:"overlap,omitempty"`
	// Intra is the same test within a node, and Inter between nodes. Only a job
	// with several nodes, and several ranks on one of them, has them.
	Intra *Part `json:"intra,omitempty"`
	Inter *Part `json:"inter,omitempty"`
}

// Timing is the speed of one operation.
type Timing struct {
	Time      float64 `json:"time"`
	AlgBW     float64 `json:"algbw"`
	BusBW     float64 `json:"busbw"`
	Algorithm string  `json:"algorithm"`
	// Predicted is the model's time, or 0 if it has none.
	Predicted float64 `json:"predicted"`
}

// Part is a Timing within a row. Its algorithm has another key, so that a script which searches the
// text for "algorithm" still finds one for each row.
type Part struct {
	Time      float64 `json:"time"`
	AlgBW     float64 `json:"algbw"`
	BusBW     float64 `json:"busbw"`
	Algorithm string  `json:"method"`
	Predicted float64 `json:"predicted"`
}

// Distribution describes the times of single operations, over all ranks.
type Distribution struct {
	Min    float64 `json:"min"`
	Median float64 `json:"median"`
	P99    float64 `json:"p99"`
	Max    float64 `json:"max"`
}

// Overlap says how much of a nonblocking collective computation can hide.
type Overlap struct {
	// Compute is the time of the computation alone, and Overall that of starting
	// the collective, computing and waiting.
	Compute float64 `json:"compute"`
	Overall float64 `json:"overall"`
	// Percent is the share of the row's Time that was hidden, from 0 to 100.
	Percent float64 `json:"percent"`
}
