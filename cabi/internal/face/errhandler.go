package face

import (
	"errors"
	"fmt"
	"strings"

	"github.com/gompi/gompi/internal/mpi/diag"
)

type errhandler struct {
	handle   handle
	kind     kind    // of the objects that it serves; 0 if predefined
	function address // 0 if predefined
	refs     int     // handles given to the program, and objects that use it
}

// errorTarget says whose error handler gets a function's errors.
type errorTarget uint8

const (
	onSelf      errorTarget = iota // there is no object
	onObject                       // an argument is a communicator, a window or a session
	onReference                    // an argument points to one
	onHandler                      // an argument is the handler
	onFile                         // the first argument is a file
	onNullFile                     // the default for files serves
	onCaller                       // the standard has the error returned in any case
)

// objectError is an error that belongs to the object of a request, which no argument names.
type objectError struct {
	error
	object *object
}

func (r objectError) Unwrap() error { return r.error }

// A failure is the error of a call. Its text is made only on demand, since finding the caller's line
// reads the program's debugging information.
type failure struct {
	function string
	err      error
	call     diag.CCall
}

func (f *failure) String() string {
	text := strings.TrimPrefix(f.err.Error(), "mpi: ")
	if !strings.HasPrefix(text, strings.TrimSuffix(f.function, "_c")+" on rank ") { // The core names some calls itself.
		text = f.function + ": " + text
	}
	if place := f.call.Site().Place(); place != "" && !strings.HasSuffix(text, "(at "+place+")") {
		text += " (at " + place + ")"
	}
	return text
}

// raise passes err to the right error handler, and returns the code for the caller.
func (l *Library) raise(f *function, a *frame, err error) int {
	if i, receives := receiveCounts[f.name]; receives {
		countInElements(err, int(a[i]))
	}
	code, cause := codeOf(err), &failure{f.name, err, diag.CurrentCCall()}
	// The error of a request is recorded by itself, and a tool asks only to see what is there.
	if l.phase.Load() == running && code != mpiErrInStatus && f.errorTarget != onCaller {
		l.job.RecordFailure(f.name, err)
	}
	l.mu.Lock()
	if isPredefinedClass(code) {
		l.codes.latest[code] = cause
	} else if isToolClass(code) {
		l.codes.latestOfTools[code-firstToolError] = cause
	}
	l.mu.Unlock()

	var o *object
	switch argument := handle(a[f.argument]); f.errorTarget {
	case onCaller:
		return code
	case onFile:
		o = l.fileOrNull(argument)
	case onNullFile:
		o = &l.nullFile
	case onHandler:
		if handler, err := l.errhandler(argument); err == nil {
			null := mpiCommNull
			if handler.kind == kindSession {
				null = mpiSessionNull
			}
			l.invoke(handler, null, code, cause)
			return code
		}
	case onReference:
		if argument >= firstAddress {
			o = l.findObject(*at[handle](address(argument)))
		}
	case onObject:
		o = l.findObject(argument)
	}
	if on, ok := errors.AsType[objectError](err); ok {
		o = on.object
	}
	handler, h := l.handlerOf(o)
	l.invoke(handler, h, code, cause)
	return code
}

func (l *Library) findObject(h handle) *object {
	if c, err := l.localComm(h); err == nil {
		return &c.object
	}
	if w := l.wins.get(h); w != nil {
		return &w.object
	}
	if s := l.sessions.get(h); s != nil {
		return &s.object
	}
	return nil
}

// handlerOf returns o's handler and handle. Errors of no object go to MPI_COMM_SELF, as the standard
// says since version 4. Older programs set only the world's handler, which serves if that of self is fatal.
func (l *Library) handlerOf(o *object) (*errhandler, handle) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if o == nil {
		if l.phase.Load() != running {
			return l.fatal(), mpiCommNull
		}
		o = &l.self.object
		if o.handler == l.fatal() {
			o = &l.world.object
		}
	}
	return o.handler, o.handle
}

func (l *Library) fatal() *errhandler {
	return &l.builtinHandler[mpiErrorsAreFatal-mpiErrhandlerNull]
}

// invoke calls a user's handler, aborts the job, or, for MPI_ERRORS_RETURN, does nothing.
func (l *Library) invoke(handler *errhandler, object handle, code int, cause *failure) {
	switch {
	case handler.function != 0:
		l.host.CallHandler(uintptr(handler.function), int64(object), code)
	case handler.handle != mpiErrorsReturn:
		exit, text := 1, cause.String()
		if code != mpiSuccess && isPredefinedClass(code) {
			exit, text = code, text+" ("+className(code)+")"
		}
		l.abortJob(exit, text)
	}
}

func (l *Library) errhandler(h handle) (*errhandler, error) {
	if h > mpiErrhandlerNull && h <= mpiErrorsReturn {
		return &l.builtinHandler[h-mpiErrhandlerNull], nil
	}
	if e := l.errhandlers.get(h); e != nil {
		return e, nil
	}
	return nil, fail(mpiErrErrhandler, "the error handler is %s", describe(h))
}

// releaseHandler drops a reference to e. It needs l.mu.
func (l *Library) releaseHandler(e *errhandler) {
	e.refs--
	if e.refs == 0 && e.function != 0 {
		l.errhandlers.remove(e.handle)
	}
}

//mpi:bind Comm_create_errhandler(kindComm) Errhandler_create(kindComm) Win_create_errhandler(kindWin) File_create_errhandler(kindFile) Session_create_errhandler(kindSession)
func (l *Library) createErrhandler(k kind, function address) (handle, error) {
	if function == 0 {
		return 0, fail(mpiErrArg, "the function is a null pointer")
	}
	e := &errhandler{kind: k, function: function, refs: 1}
	ownClosure(l, e, function)
	e.handle = l.errhandlers.add(e)
	return e.handle, nil
}

//mpi:bind Errhandler_free
func (l *Library) freeErrhandler(h *handle) error {
	e, err := l.errhandler(*h)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.releaseHandler(e)
	*h = mpiErrhandlerNull
	return nil
}

//mpi:bind Comm_set_errhandler Errhandler_set Win_set_errhandler File_set_errhandler Session_set_errhandler
func (l *Library) setErrhandler(o *object, e *errhandler) error {
	if e.kind != 0 && e.kind != o.kind {
		return fail(mpiErrErrhandler, "the error handler was made for another kind of object")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	e.refs++
	if o.handler != nil {
		l.releaseHandler(o.handler)
	}
	o.handler = e
	return nil
}

//mpi:bind Comm_get_errhandler Errhandler_get Win_get_errhandler File_get_errhandler Session_get_errhandler
func (l *Library) getErrhandler(o *object) handle {
	l.mu.Lock()
	defer l.mu.Unlock()
	o.handler.refs++
	return o.handler.handle
}

//mpi:bind Comm_call_errhandler Win_call_errhandler File_call_errhandler Session_call_errhandler
func (l *Library) callErrhandler(o *object, code int, f form) {
	text := fmt.Sprintf("the program raised error code %d", code)
	l.mu.Lock()
	if added := l.codes.added[code]; added != nil && added.text != "" {
		text += ": " + added.text
	}
	l.mu.Unlock()
	handler, h := l.handlerOf(o)
	l.invoke(handler, h, code, &failure{f.call, errors.New(text), diag.CurrentCCall()})
}
