package mpich

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// needing returns an ELF file that has only the list of the libraries that it needs.
func needing(library string) []byte {
	names := append([]byte{0}, library+"\x00"...)
	const headerSize, sectionSize, dynamicSize = 64, 64, 16
	const dynamicAt = headerSize + 3*sectionSize
	header := elf.Header64{Version: 1, Shoff: headerSize, Shentsize: sectionSize, Shnum: 3, Shstrndx: 2}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	file, _ := binary.Append(nil, binary.LittleEndian, header)
	file, _ = binary.Append(file, binary.LittleEndian, []elf.Section64{{},
		{Type: uint32(elf.SHT_DYNAMIC), Off: dynamicAt, Size: dynamicSize, Link: 2},
		{Type: uint32(elf.SHT_STRTAB), Off: dynamicAt + dynamicSize, Size: uint64(len(names))},
	})
	file, _ = binary.Append(file, binary.LittleEndian, elf.Dyn64{Tag: int64(elf.DT_NEEDED), Val: 1})
	return append(file, names...)
}

// Only a file that names Open MPI's library is refused.
func FuzzExecutable(f *testing.F) {
	openMPI := needing("libmpi.so.40")
	for _, seed := range [][]byte{openMPI, needing("libmpi.so.12"), []byte("#!/bin/sh\n")} {
		f.Add(seed)
	}
	path := filepath.Join(f.TempDir(), "program")
	f.Fuzz(func(t *testing.T, file []byte) {
		if err := os.WriteFile(path, file, 0o666); err != nil {
			t.Fatal(err)
		}
		err := RefuseOpenMPI(path)
		named := slices.ContainsFunc(openMPILibraries, func(name string) bool { return bytes.Contains(file, []byte(name)) })
		if err != nil && !named || err == nil && bytes.Equal(file, openMPI) {
			t.Errorf("got %v", err)
		}
	})
}
