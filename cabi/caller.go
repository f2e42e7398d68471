//go:build cgo && linux

package main

// #include "enter.h"
// #include "symbols.h"
import "C"

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"sync"

	"github.com/gompi/gompi/cabi/internal/source"
	"github.com/gompi/gompi/internal/mpi/diag"
)

func init() { diag.CProgram = &cProgram{sites: map[diag.CCall]diag.Site{}} }

// cProgram implements diag.CCallers.
type cProgram struct {
	mu    sync.Mutex
	sites map[diag.CCall]diag.Site
	index source.Index
}

func (*cProgram) Current() diag.CCall {
	call := C.gompi_current_call()
	return diag.CCall{Function: uintptr(call.function), Caller: uintptr(call.caller)}
}

func (p *cProgram) Site(call diag.CCall) diag.Site {
	p.mu.Lock()
	defer p.mu.Unlock()
	site, known := p.sites[call]
	if !known {
		site = p.findSite(call)
		p.sites[call] = site
	}
	return site
}

func (p *cProgram) findSite(call diag.CCall) diag.Site {
	var symbol C.struct_gompi_symbol
	C.gompi_find_symbol(C.uintptr_t(call.Caller-1), &symbol) // the return address may be on the next line
	object := C.GoString(&symbol.object[0])
	function, _, _ := strings.Cut(C.GoString(&symbol.function[0]), ".") // GCC names its copies f.isra.0 and so on
	place := p.index.Find(object, uint64(symbol.address))
	return diag.Site{
		Call:     strings.TrimSuffix(C.GoString(C.gompi_function_name(C.int(call.Function))), "_c"),
		Function: cmp.Or(place.Inlined, fortranName(function), fmt.Sprintf("%s+%#x", path.Base(object), symbol.address)),
		File:     place.File,
		Line:     place.Line,
	}
}

// fortranName turns gfortran's symbol for a main program or a module's procedure into words, and leaves any other.
func fortranName(symbol string) string {
	if symbol == "MAIN__" {
		return "main"
	}
	if module, procedure, found := strings.Cut(symbol, "_MOD_"); found && strings.HasPrefix(module, "__") {
		return module[len("__"):] + "::" + procedure
	}
	return symbol
}
