// The library with MPICH's ABI. It has no state of MPI's own: each function converts its arguments, calls that of
// libmpi_abi, and converts the results. calls_gen.c has most of them, made of the macros here.
//
// MPI_ names are those of the standard ABI, and MPICH_ names are MPICH's. "In" is from MPICH's ABI, and "out" is to it.
#include "../layer.h"

#include <limits.h>
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(hidden)

#define VISIBLE __attribute__((visibility("default")))

// EXPORT begins the definition of a function, and of its name for profilers. In C the name is taken by mpi.h.
#define EXPORT(result, name, ...)                                                                                \
    VISIBLE result mpich_##name(__VA_ARGS__) __asm__("P" #name);                                                 \
    VISIBLE extern __typeof__(mpich_##name) weak_##name __asm__(#name) __attribute__((weak, alias("P" #name))); \
    result mpich_##name(__VA_ARGS__)

// Our handles fit in 31 bits. One that is not predefined is given to the program with the sign bit set, which
// keeps it apart from MPICH's predefined ones of the same type.
enum { BAD_HANDLE = 4095 };
static inline void *handle_in(int handle) { return (void *)(intptr_t)(handle < 0 ? handle & INT_MAX : BAD_HANDLE); }
static inline int handle_out(const void *handle) { return (int)(intptr_t)handle | INT_MIN; }

static inline int added_error(int code);

struct mpich_status {
    unsigned count_low, count_high_and_cancelled; // the count is in bytes, and the flag is the lowest bit
    int source, tag, error;
};

#include "values_gen.h"

// The codes that a program adds follow MPI_ERR_LASTCODE. added_error exchanges the two ranges, and so converts either way.
static inline int added_error(int code) {
    enum { ROOM = 1 << 28, SHIFT = MPICH_ERR_LASTCODE - MPI_ERR_LASTCODE };
    if (code > MPI_ERR_LASTCODE && code <= MPI_ERR_LASTCODE + ROOM)
        return code + SHIFT;
    if (code == GOMPI_SWITCH) // as the result of a callback, it would become that of the call
        return code + 1;
    return code > MPICH_ERR_LASTCODE && code <= MPICH_ERR_LASTCODE + ROOM ? code - SHIFT : code;
}

// load.c

extern const char *const function_names[];
extern struct functions functions;
extern struct gompi_switching switching;
extern bool is_loaded;
__attribute__((cold)) void load(void);

// gompi returns the functions of libmpi_abi.
static inline const struct functions *gompi(void) {
    if (__builtin_expect(!__atomic_load_n(&is_loaded, __ATOMIC_ACQUIRE), 0))
        load();
    return &functions;
}

// CALL calls one that returns an error code.
#define CALL(name, ...) gompi_complete(&switching, gompi()->name(__VA_ARGS__))

// allocate returns zeroed memory, or ends the process.
void *allocate(size_t count, size_t size);

// callbacks.c

// run_handler runs the program's error handler, if the call has raised an error to one, and returns the code for the program.
int run_handler(int code);
// finish ends every call.
static inline int finish(int code) { return __builtin_expect(code == MPI_SUCCESS, 1) ? code : run_handler(code); }

// Each of these returns the callback that stands for one of the program's.
void *adapt_User_function(void *function), *adapt_User_function_c(void *function);
void *adapt_Comm_errhandler_function(void *function), *adapt_File_errhandler_function(void *function);
void *adapt_Win_errhandler_function(void *function), *adapt_Session_errhandler_function(void *function);
void *adapt_Datarep_extent_function(void *function);
void *adapt_Datarep_conversion_function(void *function), *adapt_Datarep_conversion_function_c(void *function);
void *adapt_T_event_cb_function(void *function), *adapt_T_event_free_cb_function(void *function);
void *adapt_T_event_dropped_cb_function(void *function);

// extensions.c

bool is_ignored_in_fortran(const void *status);
// raise_error prints the cause of an error that this library has found, and raises it.
__attribute__((format(printf, 2, 3))) int raise_error(int class, const char *format, ...);
// unsupported raises the error of a function that only MPICH has.
int unsupported(const char *name);

// lengths.c

struct degrees { int in, out; };
int count_peers(int comm);
struct degrees count_neighbors(int comm);
bool is_root(int comm, int root);

// Pointers and offsets that are constants.

static inline void *buffer_in(const void *buffer) {
    intptr_t value = (intptr_t)buffer;
    if (__builtin_expect(value == MPICH_IN_PLACE || value == MPICH_BUFFER_AUTOMATIC, 0))
        return value == MPICH_IN_PLACE ? MPI_IN_PLACE : MPI_BUFFER_AUTOMATIC;
    return (void *)buffer;
}

static inline void buffer_out(void *buffer_addr, int code) {
    if (code == MPI_SUCCESS && *(void **)buffer_addr == MPI_BUFFER_AUTOMATIC)
        *(void **)buffer_addr = (void *)MPICH_BUFFER_AUTOMATIC;
}

static inline MPI_Offset displacement_in(MPI_Offset disp) {
    return disp == MPICH_DISPLACEMENT_CURRENT ? MPI_DISPLACEMENT_CURRENT : disp == MPI_DISPLACEMENT_CURRENT ? MPICH_DISPLACEMENT_CURRENT : disp;
}

// For a parameter x that is a pointer, these macros declare x_, which is the argument for libmpi_abi. It is null
// if x is, so that the library reports that. A result starts as UNWRITTEN, and is stored only if the call has
// changed it. So the program's variable need not have been initialized, and keeps its value where it would on MPICH.
// Nor is a handle stored that is as it was: while MPI_Cancel runs, another thread's wait may set the same variable to null.

enum { UNWRITTEN = INT_MIN };

#define VARIABLE(type, x, initial) type x##_before = initial, x##_value = x##_before, *x##_ = x ? &x##_value : NULL
#define OUT(type, set, x) VARIABLE(type, x, (type)(intptr_t)UNWRITTEN)
#define INOUT(type, set, x) VARIABLE(type, x, x ? set##_in(*x) : (type)(intptr_t)UNWRITTEN)
#define STORE(set, x)            \
    if (x##_value != x##_before) \
    *x = set##_out(x##_value)

enum { SHORT_ARRAY = 64 };

#define ARRAY(type, x, is_given, length)        \
    type x##_room[SHORT_ARRAY];                 \
    int64_t x##_length = is_given ? length : 0; \
    type *x##_ = !(is_given) ? NULL : x##_length <= SHORT_ARRAY ? x##_room : allocate(x##_length, sizeof(type))
#define FREE_ARRAY(x)             \
    if (x##_length > SHORT_ARRAY) \
    free(x##_)
#define ARRAY_IN(type, set, x, length)       \
    ARRAY(type, x, x, (length));             \
    for (int64_t i = 0; i < x##_length; i++) \
    x##_[i] = set##_in(x[i])
#define ARRAY_OUT(type, x, length)           \
    ARRAY(type, x, x, (length));             \
    for (int64_t i = 0; i < x##_length; i++) \
    x##_[i] = (type)(intptr_t)UNWRITTEN
#define STORE_ARRAY(set, x)                      \
    for (int64_t i = 0; i < x##_length; i++)     \
        if ((int)(intptr_t)x##_[i] != UNWRITTEN) \
    x[i] = set##_out(x##_[i])

// This is MPI_Status, with the fields of face.status. The calls that set one field leave the others UNWRITTEN.
struct status {
    int source, tag, error, cancelled;
    int64_t bytes, unused;
};
_Static_assert(sizeof(struct status) == sizeof(MPI_Status), "");

static inline struct status unwritten_status(void) { return (struct status){UNWRITTEN, UNWRITTEN, UNWRITTEN, UNWRITTEN, UNWRITTEN, 0}; }

// MPICH refuses a null status, and the standard ABI ignores it.
static inline bool is_status(const struct mpich_status *status) { return (uintptr_t)status > MPICH_STATUS_IGNORE; }

// status_in leaves out the error, which most calls do not set.
static inline struct status status_in(const struct mpich_status *from) {
    return (struct status){.source = rank_in(from->source),
                           .tag = tag_in(from->tag),
                           .cancelled = from->count_high_and_cancelled & 1,
                           .bytes = (int64_t)(from->count_high_and_cancelled >> 1) << 32 | from->count_low};
}

// store_status_fields is for a call that has set a field or two, or none. It is in special.c.
void store_status_fields(struct mpich_status *to, const struct status *from);

static inline void store_status(struct mpich_status *to, const struct status *from) {
    if (from->error != UNWRITTEN)
        to->error = from->error == MPI_SUCCESS ? from->error : error_out(from->error);
    if (__builtin_expect(from->source != UNWRITTEN && from->tag != UNWRITTEN, 1)) { // Whatever sets both sets the rest.
        to->source = rank_out(from->source), to->tag = tag_out(from->tag);
        to->count_low = (unsigned)from->bytes, to->count_high_and_cancelled = (unsigned)(from->bytes >> 32) << 1 | from->cancelled;
    } else {
        store_status_fields(to, from);
    }
}

#define STATUS_IN(x) struct status x##_value, *x##_ = is_status(x) ? (x##_value = status_in(x), &x##_value) : NULL
#define STATUS_OUT(x) struct status x##_value, *x##_ = is_status(x) ? (x##_value = unwritten_status(), &x##_value) : NULL
#define STORE_STATUS(x) \
    if (x##_)           \
    store_status(x, x##_)
#define REFUSE_STATUS(x, call)                                                                                            \
    if (is_status(x))                                                                                                     \
        return raise_error(MPI_ERR_UNSUPPORTED_OPERATION, call " cannot give a status in MPICH's ABI; have it ignored"); \
    struct status *x##_ = NULL
#define STATUSES_OUT(x, length)                    \
    ARRAY(struct status, x, is_status(x), length); \
    for (int64_t i = 0; i < x##_length; i++)       \
    x##_[i] = unwritten_status()
#define STORE_STATUSES(x)                    \
    for (int64_t i = 0; i < x##_length; i++) \
        store_status(&x[i], &x##_[i]);       \
    FREE_ARRAY(x)

#pragma GCC visibility pop
