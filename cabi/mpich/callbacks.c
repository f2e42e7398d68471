// The callbacks that the library gets as closures: operations, error handlers, data representations and events.
#include "translate.h"

// A callback is one of the program's functions. MPICH's extensions for other languages add a state or a proxy.
struct callback {
    struct gompi_closure closure;
    void *function;
    bool has_state; // the function has the signature of an MPIX_..._x call
    void *state;
    void (*destructor)(void *state);
    void *proxy; // calls the function, for the C++ bindings of MPICH before 4.3
};

// The callback that this thread made last.
static __thread struct callback *latest;

static void release(struct gompi_closure *closure) {
    struct callback *c = (struct callback *)closure;
    if (c->destructor)
        c->destructor(c->state);
    free(c);
}

static void *adapt(void *function, int (*run)(struct gompi_closure *, const int64_t *)) {
    if (!function)
        return NULL;
    latest = allocate(1, sizeof *latest);
    *latest = (struct callback){{run, release}, function};
    return as_callback(&latest->closure);
}

// add_state completes the callback of a call that has returned code. The program does not have the handle yet.
static int add_state(int code, void (*destructor)(void *), void *state) {
    if (code == MPI_SUCCESS)
        latest->has_state = true, latest->destructor = destructor, latest->state = state;
    return code;
}

// Operations. The count is an int or an MPI_Count, by address, and the program's function expects the same.

static int run_operation(struct gompi_closure *closure, const int64_t *a) {
    struct callback *c = (struct callback *)closure;
    void *in = (void *)a[0], *inout = (void *)a[1], *count = (void *)a[2];
    int datatype = Datatype_out(*(MPI_Datatype *)a[3]);
    if (c->has_state)
        ((void (*)(void *, void *, MPI_Count, int, void *))c->function)(in, inout, *(int *)count, datatype, c->state);
    else if (c->proxy)
        ((void (*)(void *, void *, int, int, void *))c->proxy)(in, inout, *(int *)count, datatype, c->function);
    else
        ((void (*)(void *, void *, void *, int *))c->function)(in, inout, count, &datatype);
    return MPI_SUCCESS;
}

void *adapt_User_function(void *function) { return adapt(function, run_operation); }
void *adapt_User_function_c(void *function) { return adapt(function, run_operation); }

int mpich_MPI_Op_create(void *function, int commute, int *op) __asm__("PMPI_Op_create");

EXPORT(int, MPIX_Op_create_x, void *function, void (*destructor)(void *), int commute, void *state, int *op) {
    return add_state(mpich_MPI_Op_create(function, commute, op), destructor, state);
}

// The bindings call this right after they have made the operation.
VISIBLE void MPII_Op_set_cxx(int op, void *proxy) { latest->proxy = proxy; }

// Error handlers. One may throw or longjmp, so it waits until the call has stored its results and freed its arrays.

// These have the numbers by which the proxy of the C++ bindings knows them.
enum handler_kind { FOR_COMM, FOR_FILE, FOR_WIN, FOR_SESSION };

static __thread struct raised {
    struct callback handler; // its function is null if there is none
    enum handler_kind kind;
    intptr_t object; // for all but a file, the program reads its lower half
    int code;
} raised;

static int defer_handler(struct gompi_closure *closure, enum handler_kind kind, int object, const int64_t *a) {
    raised = (struct raised){*(struct callback *)closure, kind, object, error_out(*(int *)a[1])};
    return MPI_SUCCESS;
}

int run_handler(int code) {
    struct raised r = raised;
    if (!r.handler.function)
        return error_out(code);
    raised.handler.function = NULL;
    if (r.handler.has_state)
        ((void (*)(intptr_t, int, void *))r.handler.function)(r.object, r.code, r.handler.state);
    else if (r.handler.proxy)
        ((void (*)(int, void *, int *, void *))r.handler.proxy)(r.kind, &r.object, &r.code, r.handler.function);
    else
        ((void (*)(void *, int *, ...))r.handler.function)(&r.object, &r.code, NULL);
    return code == MPI_SUCCESS ? code : r.code; // A handler may change what the call returns.
}

// A handler of a communicator may also be given an error of a call that has not made it yet.
static int raise_on_comm(struct gompi_closure *c, const int64_t *a) { return defer_handler(c, FOR_COMM, Comm_out(*(MPI_Comm *)a[0]), a); }
static int raise_on_file(struct gompi_closure *c, const int64_t *a) { return defer_handler(c, FOR_FILE, File_out(*(MPI_File *)a[0]), a); }
static int raise_on_win(struct gompi_closure *c, const int64_t *a) { return defer_handler(c, FOR_WIN, Win_out(*(MPI_Win *)a[0]), a); }
static int raise_on_session(struct gompi_closure *c, const int64_t *a) { return defer_handler(c, FOR_SESSION, Session_out(*(MPI_Session *)a[0]), a); }

void *adapt_Comm_errhandler_function(void *function) { return adapt(function, raise_on_comm); }
void *adapt_File_errhandler_function(void *function) { return adapt(function, raise_on_file); }
void *adapt_Win_errhandler_function(void *function) { return adapt(function, raise_on_win); }
void *adapt_Session_errhandler_function(void *function) { return adapt(function, raise_on_session); }

#define CREATE_ERRHANDLER_X(kind)                                                                                                \
    int mpich_MPI_##kind##_create_errhandler(void *function, int *errhandler) __asm__("PMPI_" #kind "_create_errhandler");     \
    EXPORT(int, MPIX_##kind##_create_errhandler_x, void *function, void (*destructor)(void *), void *state, int *errhandler) { \
        return add_state(mpich_MPI_##kind##_create_errhandler(function, errhandler), destructor, state);                        \
    }
CREATE_ERRHANDLER_X(Comm)
CREATE_ERRHANDLER_X(File)
CREATE_ERRHANDLER_X(Win)
CREATE_ERRHANDLER_X(Session)

// The bindings call this right after they have made the handler.
VISIBLE void MPII_Errhandler_set_cxx(int errhandler, void *proxy) { latest->proxy = proxy; }

// Data representations.

static void *function_of(struct gompi_closure *closure) { return ((struct callback *)closure)->function; }

static int run_extent(struct gompi_closure *closure, const int64_t *a) {
    int (*function)(int datatype, void *extent, void *state) = function_of(closure);
    return error_in(function(Datatype_out((MPI_Datatype)a[0]), (void *)a[1], (void *)a[2]));
}

// A count that is an int is passed in the same register as an MPI_Count.
static int run_conversion(struct gompi_closure *closure, const int64_t *a) {
    int (*function)(void *buffer, int datatype, MPI_Count count, void *stored, MPI_Offset position, void *state) = function_of(closure);
    return error_in(function((void *)a[0], Datatype_out((MPI_Datatype)a[1]), a[2], (void *)a[3], a[4], (void *)a[5]));
}

void *adapt_Datarep_extent_function(void *function) { return adapt(function, run_extent); }
void *adapt_Datarep_conversion_function(void *function) { return adapt(function, run_conversion); }
void *adapt_Datarep_conversion_function_c(void *function) { return adapt(function, run_conversion); }

// Events of the tool information interface.

static int run_event(struct gompi_closure *closure, const int64_t *a) {
    void (*function)(void *instance, void *registration, int safety, void *data) = function_of(closure);
    function((void *)a[0], (void *)a[1], T_cb_safety_out(a[2]), (void *)a[3]);
    return MPI_SUCCESS;
}

static int run_event_free(struct gompi_closure *closure, const int64_t *a) {
    void (*function)(void *registration, int safety, void *data) = function_of(closure);
    function((void *)a[0], T_cb_safety_out(a[1]), (void *)a[2]);
    return MPI_SUCCESS;
}

static int run_event_dropped(struct gompi_closure *closure, const int64_t *a) {
    void (*function)(MPI_Count count, void *registration, int source, int safety, void *data) = function_of(closure);
    function(a[0], (void *)a[1], a[2], T_cb_safety_out(a[3]), (void *)a[4]);
    return MPI_SUCCESS;
}

void *adapt_T_event_cb_function(void *function) { return adapt(function, run_event); }
void *adapt_T_event_free_cb_function(void *function) { return adapt(function, run_event_free); }
void *adapt_T_event_dropped_cb_function(void *function) { return adapt(function, run_event_dropped); }
