package face

import (
	"slices"
	"sync"
)

// The tool information interface, MPI_T, works with or without a job. Its control variables are the
// settings (tool_control.go), and its performance variables the rank's counters (tool_performance.go).
// It has no events and no enumerations.

// tools is the state of that interface.
type tools struct {
	mu    sync.Mutex // held during each of its calls
	users int
	// objects has the handles of all three kinds. They last until they are freed, or the last user leaves.
	objects table[toolObject]
	// counters is how many performance variables there are so far.
	counters int
}

// toolObject has one of its fields set.
type toolObject struct {
	setting *controlVariable
	session *counterSession
	counter *counterHandle
}

// ignored stands for the remaining arguments of a call that does not read them.
type ignored struct{}

// withTools runs f with the interface locked, if that has been initialized.
func (l *Library) withTools(f func() error) error {
	l.tools.mu.Lock()
	defer l.tools.mu.Unlock()
	if l.tools.users == 0 {
		return fail(mpiTErrNotInitialized, "MPI_T_init_thread has not been called")
	}
	return f()
}

//mpi:bind T_init_thread
func (l *Library) toolsInit(required int) int {
	l.tools.mu.Lock()
	defer l.tools.mu.Unlock()
	l.tools.users++
	return required
}

//mpi:bind T_finalize
func (l *Library) toolsFinalize() error {
	return l.withTools(func() error {
		t := &l.tools
		if t.users--; t.users == 0 {
			for i := range t.objects.used {
				t.objects.remove(handle(t.objects.kind) + handle(i))
			}
		}
		return nil
	})
}

// toolObject returns the zero value for a handle that names none.
func (l *Library) toolObject(h handle) toolObject {
	if o := l.tools.objects.get(h); o != nil {
		return *o
	}
	return toolObject{}
}

// putOptional stores v unless the program has passed a null pointer for it.
func (s ints) putOptional(v int) {
	if s.base != 0 {
		s.set(0, v)
	}
}

// putText returns a string by the interface's rules: a null or empty buffer asks only for the length.
func putText(dst address, length ints, text string) {
	if length.base == 0 {
		return
	}
	n := len(text)
	if dst != 0 && length.get(0) > 0 {
		n = output(dst).putString(text, length.get(0))
	}
	length.set(0, n+1)
}

func checkToolIndex(what string, index, count int) error {
	if index < 0 || index >= count {
		return fail(mpiTErrInvalidIndex, "%d is not one of the %d %s", index, count, what)
	}
	return nil
}

// indexOfName is the body of the get_index calls.
func indexOfName[T any](list []T, name string, matches func(T) bool) (int, error) {
	if i := slices.IndexFunc(list, matches); i >= 0 {
		return i, nil
	}
	return mpiUndefined, fail(mpiTErrInvalidName, "none is called %q", name)
}

// A category has all control variables, or all performance variables.
type category struct {
	name, description  string
	settings, counters int
}

func (l *Library) categories() []category {
	return []category{
		{"settings", "gompi's settings", len(controlVariables()), 0},
		{"counters", "what this rank has sent, holds and has waited for", 0, len(l.counters())},
	}
}

func (l *Library) withCategory(index int, f func(category) error) error {
	return l.withTools(func() error {
		all := l.categories()
		if err := checkToolIndex("categories", index, len(all)); err != nil {
			return err
		}
		return f(all[index])
	})
}

// toolKind is a kind of thing that the interface lists.
type toolKind uint8

const (
	toolSettings toolKind = iota
	toolCounters
	toolCategories
	toolEvents // and their sources
)

// The list of performance variables is all that changes, and it only grows.
//
//mpi:bind T_cvar_get_num(toolSettings) T_pvar_get_num(toolCounters) T_category_changed(toolCounters)
//mpi:bind T_category_get_num(toolCategories) T_event_get_num(toolEvents) T_source_get_num(toolEvents)
func (l *Library) toolCount(k toolKind) (n int, err error) {
	err = l.withTools(func() error {
		n = [...]int{toolSettings: len(controlVariables()), toolCounters: len(l.counters()), toolCategories: len(l.categories()), toolEvents: 0}[k]
		return nil
	})
	return n, err
}

//mpi:bind T_category_get_index
func (l *Library) categoryIndex(name string) (index int, err error) {
	err = l.withTools(func() (err error) {
		index, err = indexOfName(l.categories(), name, func(c category) bool { return c.name == name })
		return err
	})
	return index, err
}

//mpi:bind T_category_get_info
func (l *Library) categoryInfo(index int, name address, nameLength ints, description address, descriptionLength, settings, counters, categories ints) error {
	return l.withCategory(index, func(c category) error {
		putText(name, nameLength, c.name)
		putText(description, descriptionLength, c.description)
		settings.putOptional(c.settings)
		counters.putOptional(c.counters)
		categories.putOptional(0)
		return nil
	})
}

//mpi:bind T_category_get_cvars(toolSettings) T_category_get_pvars(toolCounters) T_category_get_categories(toolCategories) T_category_get_events(toolEvents)
func (l *Library) categoryMembers(k toolKind, index, capacity int, indices ints) error {
	return l.withCategory(index, func(c category) error {
		n := min(capacity, [...]int{toolSettings: c.settings, toolCounters: c.counters, toolEvents: 0}[k])
		if checkArray(indices.base, n) != nil {
			return fail(mpiTErrInvalid, "the array of indices is null, or its length is negative")
		}
		for i := range n {
			indices.set(i, i)
		}
		return nil
	})
}

//mpi:bind T_category_get_num_events
func (l *Library) categoryEvents(index int) (int, error) {
	return 0, l.withCategory(index, func(category) error { return nil })
}

// With no events, sources or enumerations, every name, index and handle of one is invalid.
//
//mpi:bind T_event_get_index(mpiTErrInvalidName) T_event_get_info(mpiTErrInvalidIndex) T_event_handle_alloc(mpiTErrInvalidIndex)
//mpi:bind T_source_get_info(mpiTErrInvalidIndex) T_source_get_timestamp(mpiTErrInvalidIndex)
//mpi:bind T_enum_get_info(mpiTErrInvalidHandle) T_enum_get_item(mpiTErrInvalidHandle)
//mpi:bind T_event_callback_get_info(mpiTErrInvalidHandle) T_event_callback_set_info(mpiTErrInvalidHandle) T_event_copy(mpiTErrInvalidHandle)
//mpi:bind T_event_get_source(mpiTErrInvalidHandle) T_event_get_timestamp(mpiTErrInvalidHandle) T_event_handle_free(mpiTErrInvalidHandle)
//mpi:bind T_event_handle_get_info(mpiTErrInvalidHandle) T_event_handle_set_info(mpiTErrInvalidHandle) T_event_read(mpiTErrInvalidHandle)
//mpi:bind T_event_register_callback(mpiTErrInvalidHandle) T_event_set_dropped_handler(mpiTErrInvalidHandle)
func (l *Library) noEvents(code int, _ ignored) error {
	return l.withTools(func() error { return fail(code, "gompi has no events, sources or enumerations") })
}
