package pmixclient

// The rank and its helper exchange frames on a socket, which is the helper's descriptor 3. The
// helper sends a Greeting, and then a Reply to each Request.
const (
	// HelperName is the helper's command, and HelperFlag its only argument.
	HelperName = "gompi-pmix"
	HelperFlag = "--serve-rank"
	// Version changes with any change to these messages, since the helper is installed apart from the programs.
	Version = 1
)

// Greeting describes the rank's place in its job, unless Error says why the helper could not join.
type Greeting struct {
	Version         int
	Error           string
	Rank, Size, App int
	// Nodes gives each rank's node, or is nil if the launcher does not say.
	Nodes []int
}

// Call is a function of PMIx.
type Call uint8

// The calls. Only Abort may be sent while a reply is outstanding. After Finalize the helper exits.
const (
	Put Call = iota + 1 // Key and Value; also commits
	Fence
	Get   // Rank and Key
	Abort // Code, and the cause in Value
	Finalize
)

// Request is one call.
type Request struct {
	Call       Call
	Rank, Code int
	Key        string
	Value      []byte
}

// Reply is its result.
type Reply struct {
	Error string
	Value []byte
}
