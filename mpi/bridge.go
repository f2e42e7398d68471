package mpi

import (
	"cmp"

	"github.com/gompi/gompi/internal/base/datatype"
	"github.com/gompi/gompi/internal/mpi/core"
	"github.com/gompi/gompi/mpi/internal/bridge"
)

func init() {
	type anyView interface {
		checkedBuffer(written bool) (datatype.Buffer, error)
	}
	bridge.Buffer = func(v bridge.View, written bool) (datatype.Buffer, error) { return v.(anyView).checkedBuffer(written) }
	bridge.Core = func(r bridge.Request) *core.Request { return &r.(*Request).inner }
}

func (v View[T]) checkedBuffer(written bool) (datatype.Buffer, error) {
	_, err := elementOf[T]()
	if err := cmp.Or(err, v.check(written)); err != nil {
		return datatype.Buffer{}, err
	}
	return v.buffer(), nil
}
