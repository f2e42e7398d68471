package face

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

type info struct{ hints hints }

// hints are keys and values, in the order in which the keys were first set.
type hints []hint

type hint struct{ key, value string }

func (h hints) index(key string) int {
	return slices.IndexFunc(h, func(e hint) bool { return e.key == key })
}

func (h hints) lookUp(key string) (string, bool) {
	if i := h.index(key); i >= 0 {
		return h[i].value, true
	}
	return "", false
}

// update gives the keys that h already has their values in other.
func (h hints) update(other hints) {
	for i := range h {
		if value, ok := other.lookUp(h[i].key); ok {
			h[i].value = value
		}
	}
}

func (l *Library) info(h handle) (*info, error) {
	if h == mpiInfoEnv {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.envInfo.hints == nil {
			l.envInfo.hints = l.environmentHints()
		}
		return &l.envInfo, nil
	}
	if i := l.infos.get(h); i != nil {
		return i, nil
	}
	return nil, fail(mpiErrInfo, "the info is %s", describe(h))
}

func (l *Library) snapshot(i *info) hints {
	if i == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(i.hints)
}

func (l *Library) newInfo(h hints) handle { return l.infos.add(&info{h}) }

// processHints describes how the process was started. It is the same before and after MPI_Init.
func processHints() hints {
	var h hints
	if len(os.Args) > 0 {
		h = hints{{"command", os.Args[0]}, {"argv", strings.Join(os.Args[1:], " ")}}
	}
	host, _ := os.Hostname()
	dir, _ := os.Getwd()
	h = append(h, hint{"host", host}, hint{"arch", runtime.GOARCH}, hint{"wdir", dir})
	return slices.DeleteFunc(h, func(e hint) bool { return e.value == "" || len(e.value) >= mpiMaxInfoVal })
}

func (l *Library) environmentHints() hints {
	if l.worldPhase.Load() == uninitialized {
		return processHints()
	}
	return append(processHints(), hint{"maxprocs", strconv.Itoa(l.job.Info.Size)}, hint{"thread_level", threadLevelName(l.threadLevel)})
}

//mpi:bind Info_create
func (l *Library) infoCreate() handle { return l.newInfo(nil) }

//mpi:bind Info_create_env
func (l *Library) infoCreateEnv(_ int, _ address) handle { return l.newInfo(processHints()) }

//mpi:bind Info_dup
func (l *Library) infoDup(i *info) handle { return l.newInfo(l.snapshot(i)) }

//mpi:bind Info_free
func (l *Library) infoFree(h *handle) error {
	if l.infos.get(*h) == nil {
		return fail(mpiErrInfo, "cannot free %s", describe(*h))
	}
	l.infos.remove(*h)
	*h = mpiInfoNull
	return nil
}

func checkKey(key string) error {
	if key == "" || len(key) >= mpiMaxInfoKey {
		return fail(mpiErrInfoKey, "a key must have 1 to %d bytes, and this has %d", mpiMaxInfoKey-1, len(key))
	}
	return nil
}

//mpi:bind Info_set
func (l *Library) infoSet(i *info, key, value string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	if len(value) > mpiMaxInfoVal {
		return fail(mpiErrInfoValue, "the value has %d bytes; the limit is %d", len(value), mpiMaxInfoVal)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := i.hints.index(key); n >= 0 {
		i.hints[n].value = value
	} else {
		i.hints = append(i.hints, hint{key, value})
	}
	return nil
}

//mpi:bind Info_delete
func (l *Library) infoDelete(i *info, key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	n := i.hints.index(key)
	if n < 0 {
		return fail(mpiErrInfoNokey, "there is no key %q", key)
	}
	i.hints = slices.Delete(i.hints, n, n+1)
	return nil
}

func (l *Library) infoValue(i *info, key string) (value string, found bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	value, found = i.hints.lookUp(key)
	return value, found, checkKey(key)
}

// putValue stores value as a C string, truncated to capacity bytes with its terminator.
func putValue(dst address, value string, capacity int) error {
	if capacity == 0 {
		return nil
	}
	if capacity < 0 || dst < firstAddress {
		return fail(mpiErrArg, "the buffer for the value has a negative length or is a null pointer")
	}
	output(dst).putString(value, capacity)
	return nil
}

//mpi:bind Info_get
func (l *Library) infoGet(i *info, key string, length int, dst address) (bool, error) {
	value, found, err := l.infoValue(i, key)
	if !found {
		return false, err
	}
	return true, putValue(dst, value, length+1)
}

//mpi:bind Info_get_string
func (l *Library) infoGetString(i *info, key string, capacity intRef, dst address) (bool, error) {
	value, found, err := l.infoValue(i, key)
	if found {
		err = putValue(dst, value, capacity.load())
		capacity.store(len(value) + 1)
	}
	return found, err
}

//mpi:bind Info_get_valuelen
func (l *Library) infoGetValueLen(i *info, key string, length intRef) (bool, error) {
	value, found, err := l.infoValue(i, key)
	if found {
		length.store(len(value))
	}
	return found, err
}

//mpi:bind Info_get_nkeys
func (l *Library) infoKeyCount(i *info) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(i.hints)
}

//mpi:bind Info_get_nthkey
func (l *Library) infoKey(i *info, n int, dst output) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n < 0 || n >= len(i.hints) {
		return fail(mpiErrArg, "there is no key number %d among %d", n, len(i.hints))
	}
	dst.putString(i.hints[n].key, mpiMaxInfoKey)
	return nil
}
