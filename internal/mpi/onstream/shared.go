package onstream

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/gompi/gompi/internal/base/device"
	"github.com/gompi/gompi/internal/mpi/core"
)

// Shared is an allocation of each rank of a communicator, which the ranks of a node have mapped
// from each other if they all can.
type Shared struct {
	Own device.Region
	// Locals lists the ranks of this node, and Starts how this rank's device addresses their
	// allocations. Unless Mapped is set, all but this rank's are nil.
	Locals []int
	Starts []unsafe.Pointer
	Mapped bool

	job     *core.Job
	imports []*device.Import
}

// Share allocates size zeroed bytes on d. It is collective, and fails on all ranks or none.
func Share(c *core.Comm, name string, d device.Device, size int) (_ *Shared, err error) {
	s, w, world := &Shared{job: c.Job}, c.Job.Worker, c.Group.World()
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	own, cause := device.Alloc(d, size)
	if cause == nil {
		s.Own = own
	}
	if err := Agree(c, name, cause); err != nil {
		return nil, err
	}
	for rank, process := range world {
		if w.Node(process) == w.Node(world[c.Rank()]) {
			s.Locals = append(s.Locals, rank)
		}
	}
	const recordSize = device.DescriptorSize + len(device.UUID{})
	record, uuid := make([]byte, recordSize), d.Info().UUID
	w.Do(func() {
		var descriptor device.Descriptor
		descriptor, cause = w.Devices().Export(device.Span{Region: own, Start: own.Base})
		descriptor.Encode(record)
	})
	copy(record[device.DescriptorSize:], uuid[:])
	records, err := c.Allgather(name, record)
	if err != nil {
		return nil, err
	}
	offered, err := agreeOnNode(c, name, s.Locals, cause == nil && !w.NoMapping)
	if err != nil {
		return nil, err
	}
	s.Starts = make([]unsafe.Pointer, len(s.Locals))
	w.Do(func() {
		for local, rank := range s.Locals {
			if offered && rank != c.Rank() {
				s.Starts[local] = s.mapPeer(world[rank], records[rank*recordSize:])
			}
		}
	})
	me := slices.Index(s.Locals, c.Rank())
	s.Starts[me] = own.Base
	if s.Mapped, err = agreeOnNode(c, name, s.Locals, !slices.Contains(s.Starts, nil)); !s.Mapped {
		clear(s.Starts)
		s.Starts[me] = own.Base
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// mapPeer maps the allocation in a peer's record, or returns nil. It needs the worker's lock.
func (s *Shared) mapPeer(process int, record []byte) (start unsafe.Pointer) {
	w := s.job.Worker
	var descriptor device.Descriptor
	descriptor.Decode(record)
	w.Devices().Share(s.Own, process)
	mapping := w.Devices().Import(process, &descriptor, device.UUID(record[device.DescriptorSize:]), s.Own.Device)
	s.imports = append(s.imports, mapping)
	w.Until(func() bool {
		var err error
		start, err = mapping.Address()
		return start != nil || err != nil
	}, nil)
	return start
}

// Close unmaps the others' allocations, and frees this rank's once they have unmapped it.
func (s *Shared) Close() error {
	s.job.Worker.Do(func() {
		for _, mapping := range s.imports {
			mapping.Release()
		}
	})
	if s.Own.Base == nil {
		return nil
	}
	return device.Free(s.Own)
}
