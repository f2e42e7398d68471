package result

// Doctor is what gompi doctor --json prints.
type Doctor struct {
	Kind     Kind      `json:"kind"`
	Version  int       `json:"version"`
	Run      *Run      `json:"run,omitempty"`
	Nodes    []Node    `json:"nodes"`
	Networks []Network `json:"networks"`
	Findings []Finding `json:"findings"`
	// Notes say what was not checked, and why. They are no findings.
	Notes []string `json:"notes,omitempty"`
}

// Node is what was measured on one node, and read from it.
type Node struct {
	// Name is the host's name, made unique if virtual nodes share it.
	Name string `json:"name"`
	// Rank is the rank that measured for the node.
	Rank int `json:"rank"`
	// Memory is the bandwidth of one core's copy, and Compute its arithmetic in
	// 10^9 floating-point operations a second.
	Memory  float64 `json:"memory"`
	Compute float64 `json:"compute"`
	// ClockOffset is how far the clock is ahead of the first node's, give or take ClockError.
	ClockOffset float64 `json:"clockOffset"`
	ClockError  float64 `json:"clockError"`
	// Facts are the versions, settings, limits and MTUs, by name.
	Facts map[string]string `json:"facts"`
}

// Lanes names the Network that is measured with ordinary messages, on whatever
// lanes and rails a job takes. Any other is one rail, named after its subnet.
const Lanes = "lanes"

// Network is the links between nodes on one rail, or on the job's lanes.
type Network struct {
	Name string `json:"name"`
	// Interfaces has each node's interface to a rail, or "" if it has none.
	Interfaces []string `json:"interfaces,omitempty"`
	// Sampled is set if only some pairs of nodes were measured.
	Sampled bool   `json:"sampled"`
	Links   []Link `json:"links"`
}

// Link is one direction between two nodes. Its figures are the best of its trials.
type Link struct {
	// From and To index Doctor.Nodes.
	From int `json:"from"`
	To   int `json:"to"`
	// Lane names the lanes that carried the messages, in the network Lanes.
	Lane string `json:"lane,omitempty"`
	// Latency is half the time of a round trip that starts at From.
	Latency   float64 `json:"latency"`
	Bandwidth float64 `json:"bandwidth"`
	// Retransmitted is the fraction of TCP segments that were lost and sent again while a rail was lightly loaded.
	Retransmitted float64 `json:"retransmitted,omitempty"`
	Trials        int     `json:"trials"`
	// Error says why no trial succeeded. The figures are then 0.
	Error string `json:"error,omitempty"`
}

// Finding is one thing that is wrong with a cluster.
type Finding struct {
	Problem Problem `json:"problem"`
	// Scope says how Nodes are to blame, for a problem of links.
	Scope Scope `json:"scope,omitempty"`
	// Nodes names the culprits. For Pair they are the sender and the receiver.
	Nodes []string `json:"nodes"`
	// Network is the name of the network that has the problem, if one has.
	Network string `json:"network,omitempty"`
	// Text is the finding as a sentence.
	Text string `json:"text"`
}

// Problem is a kind of finding.
type Problem string

// The problems of links, and those of nodes.
const (
	Unreachable  Problem = "unreachable"
	Loss         Problem = "loss"
	LowBandwidth Problem = "bandwidth"
	HighLatency  Problem = "latency"

	SlowMemory  Problem = "memory"
	SlowCompute Problem = "compute"
	ClockOffset Problem = "clock"
	Mismatch    Problem = "mismatch"
)

// Scope says which links a finding is about.
type Scope string

// The scopes.
const (
	Sender     Scope = "sender"    // from the node to the others
	Receiver   Scope = "receiver"  // from the others to the node
	BothWays   Scope = "node"      // from and to the node
	Pair       Scope = "pair"      // from the first node to the second
	PairBoth   Scope = "pair-both" // between the two nodes, both ways
	Group      Scope = "group"     // between the nodes and the rest
	Everywhere Scope = "network"   // all links of the network
)
