package face

import "github.com/gompi/gompi/internal/base/datatype"

// decoder turns a call's raw arguments into checked values, for the generated
// code. It keeps the first error.
type decoder struct {
	l   *Library
	err error
}

// large is true in the large-count form of a call.
type large bool

// record keeps err, if it is the first.
func (d *decoder) record(err error) {
	if d.err == nil {
		d.err = err
	}
}

// keep records err in d, and returns v.
func keep[T any](d *decoder, v T, err error) T {
	if err != nil {
		d.record(err)
	}
	return v
}

func (d *decoder) output(a int64, name string) output {
	if address(a) < firstAddress {
		d.null(name)
		return 0
	}
	return output(a)
}

func (d *decoder) null(name string) { d.record(fail(mpiErrArg, "%s is a null pointer", name)) }

func (d *decoder) reference(a int64, name string) *handle {
	return at[handle](address(d.output(a, name)))
}

func (d *decoder) string(a int64, name string) string {
	if d.output(a, name) == 0 {
		return ""
	}
	return address(a).goString()
}

// status returns nil for MPI_STATUS_IGNORE.
func (d *decoder) status(a int64) *status {
	if a == mpiStatusIgnore {
		return nil
	}
	return at[status](address(d.output(a, "status")))
}

func (d *decoder) buffer(base, count, dtype int64) datatype.Buffer {
	b, err := d.l.buffer(data{address(base), int(count), handle(dtype)})
	return keep(d, b, err)
}

func (d *decoder) comm(h int64) *comm {
	if handle(h) == mpiCommWorld && d.l.phase.Load() == running {
		return d.l.world
	}
	c, err := d.l.comm(handle(h))
	return keep(d, c, err)
}

func (d *decoder) localComm(h int64) *localComm {
	c, err := d.l.localComm(handle(h))
	return keep(d, c, err)
}

func (d *decoder) group(h int64) *group {
	g, err := d.l.group(handle(h))
	return keep(d, g, err)
}

func (d *decoder) dtype(h int64) *dtype {
	t, err := d.l.dtype(handle(h))
	return keep(d, t, err)
}

func (d *decoder) op(h int64) *op {
	o, err := d.l.op(handle(h))
	return keep(d, o, err)
}

func (d *decoder) win(h int64) *win {
	w, err := d.l.win(handle(h))
	return keep(d, w, err)
}

func (d *decoder) file(h int64) *openFile {
	f, err := d.l.file(handle(h))
	return keep(d, f, err)
}

// fileObject also takes MPI_FILE_NULL.
func (d *decoder) fileObject(h int64) *object {
	if handle(h) != mpiFileNull {
		d.file(h)
	}
	return d.l.fileOrNull(handle(h))
}

func (d *decoder) info(h int64) *info {
	i, err := d.l.info(handle(h))
	return keep(d, i, err)
}

func (d *decoder) hints(h int64) hints {
	if handle(h) == mpiInfoNull {
		return nil
	}
	return d.l.snapshot(d.info(h))
}

func (d *decoder) errhandler(h int64) *errhandler {
	e, err := d.l.errhandler(handle(h))
	return keep(d, e, err)
}

func (d *decoder) request(h int64) *request {
	r, err := d.l.request(handle(h))
	return keep(d, r, err)
}

func (d *decoder) commObject(h int64) *object {
	if c := d.localComm(h); c != nil {
		return &c.object
	}
	return nil
}

func (d *decoder) dtypeObject(h int64) *object {
	if t := d.dtype(h); t != nil {
		return &t.object
	}
	return nil
}

func (d *decoder) winObject(h int64) *object {
	if w := d.win(h); w != nil {
		return &w.object
	}
	return nil
}

func (d *decoder) session(h int64) *session {
	s, err := d.l.session(handle(h))
	return keep(d, s, err)
}

func (d *decoder) sessionObject(h int64) *object {
	if s := d.session(h); s != nil {
		return &s.object
	}
	return nil
}
