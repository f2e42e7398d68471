package device

import "github.com/gompi/gompi/internal/collectives/reduce"

// KernelFor returns the device kernel that gives the same bits as a host kernel, if there is
// one. For nil it returns the kernel that copies.
func KernelFor(host *reduce.Kernel) (Kernel, bool) {
	if host == nil {
		return Kernel{}, true
	}
	op, hasOp := deviceOps[host.Op]
	elem, hasElem := deviceElems[host.Elem]
	switch host.Elem {
	case reduce.Complex64, reduce.Complex128:
		hasOp = host.Op == reduce.Sum // which adds the parts as if they were separate elements
	case reduce.Uint8, reduce.Uint16, reduce.Uint32, reduce.Uint64:
		if op == Min || op == Max {
			op += UnsignedMin - Min
		}
	}
	return Kernel{op, elem}, hasOp && hasElem
}

var deviceOps = map[reduce.Op]Op{
	reduce.Sum: Sum, reduce.Prod: Prod, reduce.Min: Min, reduce.Max: Max,
	reduce.LAnd: LAnd, reduce.LOr: LOr, reduce.LXor: LXor, reduce.BAnd: BAnd, reduce.BOr: BOr, reduce.BXor: BXor,
}

var deviceElems = map[reduce.Elem]Elem{
	reduce.Int8: Int8, reduce.Int16: Int16, reduce.Int32: Int32, reduce.Int64: Int64,
	reduce.Uint8: Int8, reduce.Uint16: Int16, reduce.Uint32: Int32, reduce.Uint64: Int64, reduce.Bool: Int8,
	reduce.Float16: Float16, reduce.BFloat16: BFloat16, reduce.Float32: Float32, reduce.Float64: Float64,
	reduce.Complex64: Float32, reduce.Complex128: Float64,
}

// Host returns a host kernel that gives the same bits as k.
func (k Kernel) Host() (*reduce.Kernel, error) {
	op := [...]reduce.Op{
		reduce.Sum, reduce.Prod, reduce.Min, reduce.Max, reduce.Min, reduce.Max,
		reduce.LAnd, reduce.LOr, reduce.LXor, reduce.BAnd, reduce.BOr, reduce.BXor,
	}[k.Op]
	elems := []reduce.Elem{reduce.Int8, reduce.Int16, reduce.Int32, reduce.Int64, reduce.Float16, reduce.BFloat16, reduce.Float32, reduce.Float64}
	if k.Op == UnsignedMin || k.Op == UnsignedMax {
		copy(elems, []reduce.Elem{reduce.Uint8, reduce.Uint16, reduce.Uint32, reduce.Uint64})
	}
	return reduce.Portable(op, elems[k.Elem])
}
