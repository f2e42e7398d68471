//go:build system && linux && !race

package installed

import (
	"debug/elf"
	"slices"
	"testing"
)

func openLibrary(t *testing.T) *elf.File {
	t.Helper()
	library, err := elf.Open(prefix(t) + "/lib/libmpi_abi.so")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { library.Close() })
	return library
}

// dynamicValues returns the values of the library's dynamic entries that have the tag.
func dynamicValues(t *testing.T, library *elf.File, tag elf.DynTag) []uint64 {
	t.Helper()
	values, err := library.DynValue(tag)
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func TestLibraryIsPositionIndependent(t *testing.T) {
	t.Parallel()
	library := openLibrary(t)
	if library.Type != elf.ET_DYN {
		t.Errorf("the file's type is %v", library.Type)
	}
	first := slices.IndexFunc(library.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })
	if first < 0 {
		t.Fatal("no segment is loaded")
	}
	if address := library.Progs[first].Vaddr; address != 0 {
		t.Errorf("the library asks to be loaded at %#x", address)
	}
	flagged := slices.ContainsFunc(dynamicValues(t, library, elf.DT_FLAGS), func(flags uint64) bool {
		return elf.DynFlag(flags)&elf.DF_TEXTREL != 0
	})
	if flagged || len(dynamicValues(t, library, elf.DT_TEXTREL)) > 0 {
		t.Error("the loader would have to write to the library's code (TEXTREL)")
	}
}

func TestLibraryHasNoExecutableData(t *testing.T) {
	t.Parallel()
	library := openLibrary(t)
	if !slices.ContainsFunc(library.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_GNU_STACK }) {
		t.Error("without a PT_GNU_STACK header the program's stack becomes executable")
	}
	for _, segment := range library.Progs {
		if segment.Flags&elf.PF_X == 0 {
			continue
		}
		if segment.Flags&elf.PF_W != 0 {
			t.Errorf("the %v segment at %#x is writable and executable", segment.Type, segment.Vaddr)
		}
		for _, section := range library.Sections {
			isData := section.Flags&(elf.SHF_ALLOC|elf.SHF_EXECINSTR) == elf.SHF_ALLOC
			if isData && section.Addr < segment.Vaddr+segment.Memsz && segment.Vaddr < section.Addr+section.Size {
				t.Errorf("section %s holds data and is mapped executable", section.Name)
			}
		}
	}
}
