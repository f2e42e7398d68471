package bootstrap

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/gompi/gompi/internal/base/limits"
	"github.com/gompi/gompi/internal/launcher/frame"
)

// SharedTable is a Table and, if that is long, a sealed file in memory that holds it. The file's
// descriptor goes to the node's other processes in place of the bytes, and they map it.
type SharedTable struct {
	Table  Table
	file   *os.File // nil if there is none
	mapped bool
}

// Share gives t a file, unless t is so short that a copy costs less than a mapping, or the system
// makes none. It then travels as bytes.
func Share(t Table) *SharedTable {
	s := &SharedTable{Table: t}
	if len(t) > os.Getpagesize() {
		s.file = sealedFile(t)
	}
	return s
}

// Shared reports whether the table has a file.
func (s *SharedTable) Shared() bool { return s.file != nil }

// Send writes a message of KindTable. Only a Unix socket can carry the file.
func (s *SharedTable) Send(w io.Writer) error {
	conn, isUnix := w.(*net.UnixConn)
	if !isUnix || s.file == nil {
		return s.sendBytes(w)
	}
	data, err := frame.Encode(&Message{Kind: KindTable, Code: TableInFile})
	if err != nil {
		return err
	}
	err = frame.SendFile(conn, data, s.file)
	if errors.Is(err, unix.ETOOMANYREFS) { // the user has too many descriptors in flight
		return s.sendBytes(w)
	}
	return err
}

func (s *SharedTable) sendBytes(w io.Writer) error {
	return frame.Write(w, &Message{Kind: KindTable, Code: TableInBody, Body: s.Table})
}

// CloseFile lets go of the descriptor, which only Send needs. It may overlap with Send.
func (s *SharedTable) CloseFile() {
	if s.file != nil {
		s.file.Close()
	}
}

// Close also unmaps the table.
func (s *SharedTable) Close() {
	s.CloseFile()
	if s.mapped {
		_ = unix.Munmap(s.Table) // fails only for memory that is not mapped
	}
	s.Table, s.mapped = nil, false
}

// TableOf returns the table of a message of KindTable, which has come from r.
func TableOf(m *Message, r io.Reader) (*SharedTable, error) {
	files, carriesFiles := r.(*frame.FileReader)
	switch {
	case m.Code == TableInBody:
		return &SharedTable{Table: m.Body}, nil
	case m.Code != TableInFile:
		t, err := NewTable(m.Table)
		return &SharedTable{Table: t}, err
	case !carriesFiles:
		return nil, errDamagedTable
	}
	s, err := mapTable(files)
	if err != nil {
		return nil, fmt.Errorf("mapping the table of the ranks' values: %w", limits.Explain(err))
	}
	return s, nil
}

func mapTable(files *frame.FileReader) (*SharedTable, error) {
	file, err := files.TakeFile()
	if err != nil {
		return nil, err
	}
	s := &SharedTable{file: file, mapped: true}
	info, err := file.Stat()
	if err == nil {
		s.Table, err = unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return s, nil
}
