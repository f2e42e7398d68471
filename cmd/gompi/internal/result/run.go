package result

import "time"

// Run says when, where, on which release and with which settings a tool ran.
// Files of the first release have none.
type Run struct {
	Start time.Time `json:"start"`
	// Seconds is how long the tool ran.
	Seconds float64 `json:"seconds"`
	// Release is gompi's version and platform, and Go the compiler's version.
	Release string `json:"release"`
	Go      string `json:"go"`
	// Command is the tool's command line.
	Command []string `json:"command"`
	// Hosts has an entry for each node.
	Hosts []Host `json:"hosts"`
	// Settings has the value on rank 0 of each GOMPI_ setting, set or not.
	Settings map[string]string `json:"settings"`
}

// Host is the machine of one node. Virtual nodes share a name.
type Host struct {
	Name  string `json:"name"`
	Ranks int    `json:"ranks"`
	// Cores is the number that the node's first rank may use.
	Cores  int    `json:"cores"`
	CPU    string `json:"cpu,omitempty"`
	Kernel string `json:"kernel,omitempty"`
}
