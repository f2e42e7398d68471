package face

import (
	"slices"
	"strings"
)

// object is what communicators, windows, files, sessions and datatypes have in common.
type object struct {
	handle     handle
	kind       kind
	name       string
	attributes attributes
	handler    *errhandler // nil for a datatype
	hints      hints       // every key that the kind of object knows
}

type keyval struct {
	handle       handle
	kind         kind
	copy, delete address
	state        address
	integers     bool // its functions take and give attributes as Fortran sees them
	freed        bool
	uses         int // attributes that have it; it outlives its handle until the last is gone
}

//mpi:bind Type_set_name Win_set_name
func (l *Library) setName(o *object, name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o.name = strings.TrimRight(name[:min(len(name), mpiMaxObjectName-1)], " ")
}

//mpi:bind Comm_get_name(kindComm) Type_get_name(kindDatatype) Win_get_name(kindWin)
func (l *Library) getName(k kind, h handle, dst output) (int, error) {
	d := decoder{l: l}
	o := &object{name: predefinedName(h)} // A null handle has a name too.
	switch {
	case k == kindComm && h != mpiCommNull:
		o = d.commObject(int64(h))
	case k == kindDatatype && h != mpiDatatypeNull:
		o = d.dtypeObject(int64(h))
	case k == kindWin && h != mpiWinNull:
		o = d.winObject(int64(h))
	}
	if d.err != nil {
		return 0, d.err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return dst.putString(o.name, mpiMaxObjectName), nil
}

//mpi:bind Comm_set_info Win_set_info
func (l *Library) setInfo(o *object, h hints) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o.hints.update(h)
}

//mpi:bind Comm_get_info Win_get_info Session_get_info
func (l *Library) getInfo(o *object) handle {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.newInfo(append(slices.Clone(o.hints), hint{"mpi_memory_alloc_kinds", "mpi,system"}))
}

//mpi:bind Comm_create_keyval(kindComm) Keyval_create(kindComm) Type_create_keyval(kindDatatype) Win_create_keyval(kindWin)
func (l *Library) createKeyval(k kind, copyFunction, deleteFunction, state address) int {
	key := &keyval{kind: k, copy: copyFunction, delete: deleteFunction, state: state}
	key.handle = l.keyvals.add(key)
	return int(key.handle)
}

//mpi:bind Keyval_use_integers
func (l *Library) useIntegers(number int) error {
	key := l.keyvals.get(handle(number))
	if key == nil {
		return fail(mpiErrKeyval, "%d is not a key that the program made", number)
	}
	key.integers = true
	return nil
}

func (l *Library) keyval(k kind, number int) (*keyval, error) {
	switch key := l.keyvals.get(handle(number)); {
	case key == nil:
		return nil, fail(mpiErrKeyval, "%d is not a key that the program made", number)
	case key.kind != k:
		return nil, fail(mpiErrKeyval, "key %d was made for another kind of object", number)
	default:
		return key, nil
	}
}

//mpi:bind Comm_free_keyval(kindComm) Keyval_free(kindComm) Type_free_keyval(kindDatatype) Win_free_keyval(kindWin)
func (l *Library) freeKeyval(k kind, number intRef) error {
	key, err := l.keyval(k, number.load())
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	key.freed = true
	l.releaseKeyval(key)
	number.store(mpiKeyvalInvalid)
	return nil
}

// releaseKeyval removes a key that has been freed and that no attribute uses. It needs l.mu.
func (l *Library) releaseKeyval(key *keyval) {
	if key.freed && key.uses == 0 {
		l.keyvals.remove(key.handle)
	}
}

func (l *Library) lookUpAttribute(o *object, key *keyval) (attributeValue, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := o.attributes.byKey[key]; a != nil {
		return a.value, true
	}
	return attributeValue{}, false
}

// storeAttribute adds or replaces an attribute, and calls nothing.
func (l *Library) storeAttribute(o *object, key *keyval, value attributeValue) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := o.attributes.byKey[key]; a != nil {
		a.value = value
		return
	}
	key.uses++
	o.attributes.add(key, value)
}

// callDelete runs the key's delete function, if o has the attribute.
func (l *Library) callDelete(o *object, key *keyval) error {
	value, found := l.lookUpAttribute(o, key)
	if !found || key.delete == mpiNullDeleteFn {
		return nil
	}
	return fromCallback(l.host.Call(uintptr(key.delete), [6]int64{int64(o.handle), int64(key.handle), value.seenBy(key), int64(key.state)}), "attribute's delete")
}

//mpi:bind Comm_set_attr Attr_put Type_set_attr Win_set_attr
func (l *Library) setPointerAttribute(o *object, number int, value address) error {
	return l.setAttribute(o, number, pointerAttribute(value))
}

//mpi:bind Comm_set_attr_integer Type_set_attr_integer Win_set_attr_integer
func (l *Library) setIntegerAttribute(o *object, number, value int) error {
	return l.setAttribute(o, number, integerAttribute(value))
}

func (l *Library) setAttribute(o *object, number int, value attributeValue) error {
	key, err := l.keyval(o.kind, number)
	if err == nil {
		err = l.callDelete(o, key)
	}
	if err == nil {
		l.storeAttribute(o, key, value)
	}
	return err
}

//mpi:bind Comm_get_attr Attr_get Type_get_attr Win_get_attr
func (l *Library) getPointerAttribute(o *object, number int, dst output) (bool, error) {
	value, found, err := l.getAttribute(o, number)
	if found {
		dst.putAddress(value.pointer)
	}
	return found, err
}

//mpi:bind Comm_get_attr_integer Type_get_attr_integer Win_get_attr_integer
func (l *Library) getIntegerAttribute(o *object, number int, dst intRef) (bool, error) {
	value, found, err := l.getAttribute(o, number)
	if found {
		dst.store(value.number)
	}
	return found, err
}

func (l *Library) getAttribute(o *object, number int) (value attributeValue, found bool, err error) {
	switch o.kind {
	case kindComm:
		value, found = l.environment.attribute(number)
	case kindWin:
		value, found = l.wins.get(o.handle).attribute(number)
	}
	if found {
		return value, true, nil
	}
	key, err := l.keyval(o.kind, number)
	if err != nil {
		return value, false, err
	}
	value, found = l.lookUpAttribute(o, key)
	return value, found, nil
}

//mpi:bind Comm_delete_attr Attr_delete Type_delete_attr Win_delete_attr
func (l *Library) deleteAttribute(o *object, number int) error {
	key, err := l.keyval(o.kind, number)
	if err == nil {
		err = l.callDelete(o, key)
	}
	if err == nil {
		l.dropAttribute(o, key)
	}
	return err
}

func (l *Library) dropAttribute(o *object, key *keyval) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := o.attributes.byKey[key]; a != nil {
		o.attributes.remove(a)
		key.uses--
		l.releaseKeyval(key)
	}
}

// deleteAttributes deletes all of o's attributes, newest first. If a delete
// function fails, that attribute and the older ones stay.
func (l *Library) deleteAttributes(o *object) error {
	for {
		l.mu.Lock()
		if o.attributes.newest == nil {
			l.mu.Unlock()
			return nil
		}
		key := o.attributes.newest.key
		l.mu.Unlock()
		if err := l.callDelete(o, key); err != nil {
			return err
		}
		l.dropAttribute(o, key)
	}
}

// copyAttributes gives dst the attributes of src whose copy functions agree to it.
// If one fails, dst is left with none.
func (l *Library) copyAttributes(dst, src *object) error {
	l.mu.Lock()
	all := src.attributes.all()
	l.mu.Unlock()
	for _, a := range all {
		switch a.key.copy {
		case mpiNullCopyFn:
		case mpiDupFn:
			l.storeAttribute(dst, a.key, a.value)
		default:
			value, keep := onHeap(address(0)), onHeap(int32(0))
			code := l.host.Call(uintptr(a.key.copy), [6]int64{
				int64(src.handle), int64(a.key.handle), int64(a.key.state), a.value.seenBy(a.key), int64(addressOf(value)), int64(addressOf(keep)),
			})
			if code != mpiSuccess {
				_ = l.deleteAttributes(dst) // The first error is the one to report.
				return fromCallback(code, "attribute's copy")
			}
			switch {
			case *keep == 0:
			case int64(*value) == a.value.seenBy(a.key):
				l.storeAttribute(dst, a.key, a.value) // It stays a pointer or an integer, and that stays alive.
			case a.key.integers:
				l.storeAttribute(dst, a.key, integerAttribute(int(*value)))
			default:
				l.storeAttribute(dst, a.key, pointerAttribute(*value))
			}
		}
	}
	return nil
}
