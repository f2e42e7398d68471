package schedule

import (
	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/collectives/reduce"
)

// Kind names a collective.
type Kind uint8

// The collectives.
const (
	Barrier Kind = iota
	Bcast
	Reduce
	Allreduce
	Gather
	Gatherv
	Scatter
	Scatterv
	Allgather
	Allgatherv
	Alltoall
	Alltoallv // the w form too
	ReduceScatterBlock
	ReduceScatter
	Scan
	Exscan
	Script   // a hand-built list of steps
	Neighbor // the neighbourhood form of Call.Of
)

func (k Kind) String() string {
	return [...]string{
		"Barrier", "Bcast", "Reduce", "Allreduce", "Gather", "Gatherv", "Scatter", "Scatterv",
		"Allgather", "Allgatherv", "Alltoall", "Alltoallv", "ReduceScatterBlock", "ReduceScatter",
		"Scan", "Exscan", "Script", "Neighbor",
	}[k]
}

// in reports whether k is in a set that has a bit for each kind.
func (k Kind) in(set uint32) bool { return set>>(k%32)&1 != 0 }

// Rooted reports whether k has a root.
func (k Kind) Rooted() bool {
	return k.in(1<<Bcast | 1<<Reduce | 1<<Gather | 1<<Gatherv | 1<<Scatter | 1<<Scatterv)
}

// Reduces reports whether k applies an operation.
func (k Kind) Reduces() bool {
	return k.in(1<<Reduce | 1<<Allreduce | 1<<ReduceScatterBlock | 1<<ReduceScatter | 1<<Scan | 1<<Exscan)
}

// Call describes one rank's part in a collective.
type Call struct {
	Kind Kind
	// InPlace is MPI_IN_PLACE. Send is then ignored, except in a Scatter, where
	// Recv is. Only the root of a rooted collective may set it. In a
	// ReduceScatter, Recv holds the whole input and gets the result at its start.
	InPlace bool
	// Of is the collective that a Script or Neighbor performs, among the ranks that Among names.
	// The ranks compare those two, and a Script's Kernel and the size of its Recv.
	Of    Kind
	Among Scope
	// Sig is the type signature of the data, for the checks; 0 matches any.
	Sig uint32
	// ElemSize is the bytes of an element, by which errors count. It may be 0.
	ElemSize int
	Root     int
	// Send and Recv are whole buffers, with the blocks of all ranks. Bcast uses
	// Recv. One that only the root uses is ignored elsewhere.
	Send, Recv datatype.Buffer
	// Kernel is given packed bytes.
	Kernel *reduce.Kernel
	// SendParts and RecvParts divide the buffers of the v and w forms into blocks.
	// ReduceScatter has its counts in SendParts.
	SendParts, RecvParts Parts
	// Steps is the body of a Script. It stays in use until the call ends.
	Steps []Step
	// Neighborhood is for a Neighbor. Its input has a block for each of Dests, and its output one
	// for each of Sources.
	Neighborhood *Neighborhood
}

// Neighborhood is the ranks that one receives from and sends to. Negative ones stand for none.
// It is the same in all calls on a communicator.
type Neighborhood struct {
	Sources, Dests []int
	// Grid is set if they come in pairs: the lower and the upper neighbour in each dimension.
	Grid bool
}

// Matching returns the index in Sources of the i-th block that a rank receives. Blocks between two
// ranks match in order. On a grid, a rank sends to its lower neighbour first, so it must receive
// from its upper one first. That matters in a periodic dimension of size 1 or 2, where both are one rank.
func (n *Neighborhood) Matching(i int) int {
	if n.Grid {
		return i ^ 1
	}
	return i
}

// Scope says which ranks a Script exchanges data with.
type Scope uint8

// The scopes. A Script with none is not one of the program's collectives, and is not compared.
const (
	Neighbors Scope = iota + 1
	OtherGroup
)

// Parts gives one block for each rank: either Each, or the elements
// [Displs[r]*Unit, (Displs[r]+Counts[r])*Unit) of a buffer whose own Count is
// ignored. Nil Displs packs the blocks, and a zero Unit is 1.
type Parts struct {
	Counts, Displs []int
	Unit           int
	Each           []datatype.Buffer
}

// StepKind says what a Step does.
type StepKind uint8

// The steps of a script. All but sends and receives, and the end of the script, first wait
// for all sends and receives that were started.
const (
	StepSend  StepKind = iota // start sending Buffer to Peer
	StepRecv                  // start receiving exactly Buffer from Peer
	StepCall                  // run Call, which is read only now, on the queue's communicator
	StepFunc                  // call Func, under the engine's lock
	StepCalls                 // call Next under that lock and run the Call that it returns, until that is nil
)

// Step is one step of a Script.
type Step struct {
	Do     StepKind
	Buffer datatype.Buffer
	// Peer is a rank of the world. Source names the sender, by the same number
	// on both sides.
	Peer, Source int
	// Tag runs from 0 to MaxStepTag.
	Tag int
	// Context replaces the communicator's context, unless it is 0.
	Context uint64
	Call    *Call
	Func    func() error
	Next    func() (*Call, error)
}

// MaxStepTag is the largest tag of a Step.
const MaxStepTag = 127

// Shape is all that the choice of an algorithm may depend on, besides the
// topology. It is the same on every rank.
type Shape struct {
	Kind Kind
	// Ordered is set for an operation that does not commute, and Custom for
	// any that is not built in.
	Ordered, Custom bool
	// Bytes is the size of the larger buffer. It is 0 where only some ranks
	// know it: in Gatherv, Scatterv and Alltoallv.
	Bytes int
	// Unit is the size of the elements that must not be cut.
	Unit int
	Root int
}

// Family returns the name under which k's algorithm is chosen.
func (k Kind) Family() string {
	return [...]string{
		"barrier", "bcast", "reduce", "allreduce", "gather", "gatherv", "scatter", "scatterv",
		"allgather", "allgather", "alltoall", "alltoallv", "reducescatter", "reducescatter", "scan", "scan", "", "alltoallv",
	}[k]
}

// KindNamed returns the first kind of a family.
func KindNamed(family string) (Kind, bool) {
	for k := range Script {
		if k.Family() == family {
			return k, true
		}
	}
	return 0, false
}

// Irregular reports whether k's blocks may differ in size.
func (k Kind) Irregular() bool {
	return k.in(1<<Gatherv | 1<<Scatterv | 1<<Allgatherv | 1<<Alltoallv | 1<<ReduceScatter | 1<<Neighbor)
}
