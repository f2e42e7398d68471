package core

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/base/errs"
	"github.com/gompi/gompi/internal/collectives/reduce"
	"github.com/gompi/gompi/internal/collectives/schedule"
)

// This file has what the ranks of a checked collective tell each other of their arguments.

// collArgs is the arguments that one rank gave to a collective, or to one block
// of it. Its size is fixed, since it is reduced like any other data.
type collArgs [argsSize]byte

const (
	argsFields = 8
	argsSize   = 200 // the fields, and then the call's name and source line as text
)

// The integer fields of collArgs.
const (
	argRank = iota
	argKind
	argRoot
	argBytes // of one rank's block, where there is one for each
	argSig   // 0 matches any
	argOp
	argElem     // 0 matches any
	argElemSize // only for the report
)

func (c *collArgs) get(field int) int { return Ints(c[:]).At(field) }

func (c *collArgs) set(field, value int) {
	binary.LittleEndian.PutUint64(c[field*intSize:], uint64(value))
}

func (c *collArgs) sig() uint32 { return uint32(c.get(argSig)) }

func (c *collArgs) text() []byte { return c[argsFields*intSize:] }

// with returns c for a part of its data, which the note names.
func (c collArgs) with(size int, sig uint32, note string) collArgs {
	c.set(argBytes, size)
	c.set(argSig, int(sig))
	copy(c.text()[len(bytes.TrimRight(c.text(), "\x00")):], note)
	return c
}

func (c collArgs) sending(size int, sig uint32, to int) collArgs {
	return c.with(size, sig, fmt.Sprint(", sending to rank ", to))
}

func (c collArgs) receiving(size int, sig uint32, from int) collArgs {
	return c.with(size, sig, fmt.Sprint(", receiving from rank ", from))
}

// difference names the first argument in which c and d differ, or returns "".
func (c *collArgs) difference(d *collArgs) string {
	differs := func(field int) bool { return c.get(field) != d.get(field) }
	clashes := func(field int) bool { return differs(field) && c.get(field) != 0 && d.get(field) != 0 }
	switch {
	case differs(argKind):
		return "kind"
	case differs(argRoot):
		return "root"
	case differs(argBytes) && datatype.IsSequenceSig(c.sig()) && datatype.IsSequenceSig(d.sig()):
		return "count" // such signatures differ with the length
	case !datatype.Matches(c.sig(), d.sig()), clashes(argElem):
		return "type"
	case differs(argBytes):
		return "count"
	case differs(argOp):
		return "operation"
	}
	return ""
}

// classOf returns the class of the error for a difference.
func classOf(difference string) errs.Class {
	switch difference {
	case "root":
		return errs.Root
	case "type":
		return errs.Type
	case "count":
		return errs.Count
	case "operation":
		return errs.Op
	}
	return errs.Arg
}

// describe returns the rank, the call, and its value of the differing argument.
func (c *collArgs) describe(k *checker, difference string) string {
	detail := ""
	switch sig := c.sig(); {
	case difference == "root":
		detail = fmt.Sprintf(", with root %d", c.get(argRoot))
	case difference == "count":
		size, element := c.get(argBytes), c.get(argElemSize)
		detail = ", with " + errs.Elements(size, 1) // that is what must agree, since the types may differ
		if element > 1 && size%element == 0 {
			detail += " (" + errs.Elements(size, element) + ")"
		}
	case difference == "operation":
		detail = fmt.Sprintf(", with %v", reduce.Op(c.get(argOp)))
	case difference == "type" && sig == 0 && c.get(argElem) != 0:
		detail = fmt.Sprintf(", with %v", reduce.Elem(c.get(argElem)-1))
	case difference == "type":
		detail = ", with " + k.sigName(sig)
	}
	return fmt.Sprintf("rank %d: %s%s", c.get(argRank), bytes.TrimRight(c.text(), "\x00"), detail)
}

// An argsPair is the value that the comparison reduces: the first two ranks'
// arguments that differ or, if none do, twice the same.
type argsPair [2]collArgs

func readArgsPair(data []byte) argsPair { return argsPair{collArgs(data), collArgs(data[argsSize:])} }

func (v *argsPair) bytes() []byte { return append(v[0][:], v[1][:]...) }

// merge is the reduction operation. It keeps a mismatch that either side has
// found. Failing that it prefers arguments with a type signature, which later
// merges can then compare.
func (v argsPair) merge(u argsPair) argsPair {
	switch {
	case v[0].difference(&v[1]) != "":
		return v
	case u[0].difference(&u[1]) != "":
		return u
	case v[0].difference(&u[0]) != "":
		return argsPair{v[0], u[0]}
	case v[0].get(argSig) == 0 && u[0].get(argSig) != 0:
		return u
	}
	return v
}

func mergeArgsPairs(dst, a, b []byte) {
	v := readArgsPair(a).merge(readArgsPair(b))
	copy(dst, v.bytes())
}

// collArgs returns the arguments that all members must agree on. The groups of
// an inter-communicator need not agree on roots, nor on most counts.
func (c *Comm) collArgs(text string, call *schedule.Call, o *collective) (m collArgs) {
	copy(m.text(), text)
	m.set(argRank, c.Job.ShownRank())
	m.set(argElemSize, call.ElemSize)
	kind := int(call.Kind)
	for _, step := range call.Steps { // a built schedule is identified by its nested collectives
		if step.Do == schedule.StepCall {
			kind = kind<<8 | int(step.Call.Kind)
		}
	}
	m.set(argKind, kind)
	size := o.Shape().Bytes
	if c.Remote != nil {
		if call.Kind != schedule.Allreduce {
			return m
		}
		size = call.Recv.Size()
	}
	m.set(argRoot, o.Shape().Root)
	if size > 0 && !call.Kind.Irregular() {
		m.set(argBytes, size/blocksIn(call.Kind, c.Size()))
	}
	if call.Kind.Reduces() && call.Kernel != nil {
		m.set(argOp, int(call.Kernel.Op))
		if call.Kernel.Op != reduce.User && size > 0 {
			m.set(argElem, int(call.Kernel.Elem)+1)
		}
	}
	return m
}

// blocksIn returns the number of equal blocks in the larger buffer of a collective.
func blocksIn(kind schedule.Kind, ranks int) int {
	switch kind {
	case schedule.Gather, schedule.Scatter, schedule.Allgather, schedule.Alltoall, schedule.ReduceScatterBlock:
		return ranks
	}
	return 1
}

// ownPair returns this rank's input to the comparison. Where all blocks must be of one type, it
// adds their signature, or two if the rank's own send and receive buffers differ in that.
func (c *Comm) ownPair(mine collArgs, call *schedule.Call) argsPair {
	size := mine.get(argBytes)
	switch {
	case c.Remote != nil && (call.Kind == schedule.Bcast || call.Kind == schedule.Reduce || call.Kind == schedule.Allreduce):
		size = max(call.Send.Size(), call.Recv.Size())
		if call.Root == ProcNull {
			size = 0
		}
	case c.Remote != nil || call.Kind == schedule.Script || call.Kind.Irregular():
		return argsPair{mine, mine}
	}
	outType, inType := blockTypes(call, 0)
	out, in := blockSig(call, outType, size), blockSig(call, inType, size)
	if !datatype.Matches(out, in) {
		return argsPair{mine.with(mine.get(argBytes), out, ", sending"), mine.with(mine.get(argBytes), in, ", receiving")}
	}
	mine.set(argSig, int(cmp.Or(out, in)))
	return argsPair{mine, mine}
}

// blockTypes returns the datatypes in which a call sends to a peer and receives from it. Either
// may be nil.
func blockTypes(call *schedule.Call, peer int) (out, in *datatype.Type) {
	typeOf := func(whole *datatype.Buffer, parts *schedule.Parts) *datatype.Type {
		if peer < len(parts.Each) {
			return parts.Each[peer].Type
		}
		return whole.Type
	}
	out, in = typeOf(&call.Send, &call.SendParts), typeOf(&call.Recv, &call.RecvParts)
	switch {
	case !call.InPlace:
		return out, in
	case call.Kind == schedule.Scatter || call.Kind == schedule.Scatterv:
		return out, out
	}
	return in, in
}

// blockSig returns the signature of size bytes of a call's data, whose datatype is t.
func blockSig(call *schedule.Call, t *datatype.Type, size int) uint32 {
	if size == 0 {
		return 0
	}
	return cmp.Or(call.Sig, t.Sig(size))
}
