// The run-time support of the Fortran bindings. cabi/internal/fortran generates the procedures
// themselves, as C functions with gfortran's calling convention, and they include this file.
//
// The bindings rely on these properties of gompi's C library and of its platforms:
//   - A handle is a number that fits an INTEGER, so the conversion is a cast.
//   - A status has the same layout in both languages, and .TRUE. is 1.
//   - Integers are little-endian. So a Fortran procedure can read a C handle through its address,
//     and reduction functions and error handlers need no adapter.
//   - A nonblocking call has read its arrays of handles by the time it returns.
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#define HANDLE(type, integer) ((MPI_##type)(intptr_t)(integer))
#define INTEGER(handle) ((int)(intptr_t)(handle))

// ALIAS gives a procedure another name. It is weak, so that a profiler can replace it.
#define ALIAS(name, procedure) extern __typeof__(procedure) name __attribute__((weak, alias(#procedure)))

// The constants that Fortran passes by address. This is the common block that markers in
// cabi/internal/fortran/constants.go describes; programs have its layout compiled in.
extern struct markers {
    int buffers[3]; // MPI_BOTTOM, MPI_IN_PLACE and MPI_BUFFER_AUTOMATIC, which are 0, 1 and 2 in C
    int errcodes_ignore, unweighted, weights_empty;
    MPI_Status status_ignore, statuses_ignore;
    char argv_null, argvs_null;
} gompi_markers_;

#pragma GCC visibility push(hidden)

typedef void procedure(void);

static inline void *c_buffer(void *buffer) {
    uintptr_t offset = (uintptr_t)buffer - (uintptr_t)gompi_markers_.buffers;
    return offset < sizeof gompi_markers_.buffers ? (void *)(offset / sizeof(int)) : buffer;
}

// Programs mix the two markers up, and in C they are the same.
static inline MPI_Status *c_status(MPI_Status *status) {
    return status == &gompi_markers_.status_ignore || status == &gompi_markers_.statuses_ignore ? MPI_STATUS_IGNORE : status;
}

static inline int *c_weights(int *weights) {
    return weights == &gompi_markers_.unweighted ? MPI_UNWEIGHTED : weights == &gompi_markers_.weights_empty ? MPI_WEIGHTS_EMPTY : weights;
}

// In mpi_f08 the program may leave ierror out.
static inline void set_ierror(int *ierror, int code) {
    if (ierror)
        *ierror = code;
}

// arguments.c

// Memory for the converted arguments of one call.
struct scratch {
    size_t used;
    void **blocks; // from malloc, each with the address of the next at its start
    intptr_t room[128];
};
#define SCRATCH(name) struct scratch name; name.used = 0, name.blocks = NULL
void *scratch_alloc(struct scratch *s, size_t bytes);
void scratch_free(struct scratch *s);
// allocate is malloc, but ends the job if there is no memory.
void *allocate(size_t bytes);

// widen turns INTEGERs into handles or addresses, and narrow turns them back.
void *widen(struct scratch *s, const int *integers, MPI_Count count);
void narrow(int *integers, const void *wide, MPI_Count count);
// count_from_one turns C's indices of requests into Fortran's.
void count_from_one(int *indices, int count);
// count_peers gives the number of datatypes that an all-to-all has for one direction.
enum peers { RANKS, SOURCES, DESTINATIONS };
int count_peers(int comm, enum peers which);

// c_string drops the blanks at the end of a string, and c_word also those at its start.
char *c_string(struct scratch *s, const char *text, size_t length);
char *c_word(struct scratch *s, const char *text, size_t length);
// string_room has room for any string that MPI returns. If the call has written one, put_string pads or cuts it to the length.
char *string_room(struct scratch *s);
void put_string(char *text, size_t length, const char *room);

// sections.c

// gfortran's array descriptor, which is the same since version 8.
struct descriptor {
    char *base;
    ptrdiff_t offset;
    size_t element_bytes;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span;
    struct { ptrdiff_t stride, lower, upper; } dimensions[];
};

// How long a call uses its buffers.
enum duration { CALL, REQUEST, PERSISTENT_REQUEST, UNTIL_LATER_CALL };
enum access { READS, WRITES };

// What one call of mpi_f08 has made for the buffers that are not contiguous.
struct sections {
    enum duration duration;
    int code;            // the result of the call
    const char *problem; // why the call must not be made
    struct copy *copies;
    int described;
    struct { MPI_Count count; int datatype; } descriptions[2];
};
#define SECTIONS(name, lasts) struct sections name; name.duration = lasts, name.code = 0, name.problem = NULL, name.copies = NULL, name.described = 0

// These return the address to pass for a buffer. describe_section may also make *count and *datatype point to other values.
void *describe_section(struct sections *s, const struct descriptor *buffer, enum access access, MPI_Count elements, void **count, int **datatype);
void *copy_section(struct sections *s, const struct descriptor *buffer, enum access access);
void *contiguous_section(struct sections *s, const struct descriptor *buffer);
// end_sections follows the call, and returns its code. The request is null if the call has none.
int end_sections(struct sections *s, const int *request);
// refuse_sections takes the place of the call if there is a problem. It raises that on the object.
enum object { NO_OBJECT, COMM, WIN, FH };
void refuse_sections(struct sections *s, const char *call, enum object kind, int object);

// A call that starts, completes or frees requests takes their copies before it, and puts them back afterwards.
enum event { STARTS, COMPLETES, FREES };
extern struct copy *pending_copies;
struct copy *take_pending_copies(const int *requests, int count, enum event event);
void put_back_copies(struct copy *copies, const int *requests, enum event event);

static inline struct copy *take_copies(const int *requests, int count, enum event event) {
    return __atomic_load_n(&pending_copies, __ATOMIC_RELAXED) ? take_pending_copies(requests, count, event) : NULL;
}

// callbacks.c and special.c have the procedures whose arguments follow no rule. Each takes those of Fortran, without ierror.

int fortran_Comm_create_keyval(procedure *copy, procedure *delete, int *keyval, MPI_Aint *state);
int fortran_Type_create_keyval(procedure *copy, procedure *delete, int *keyval, MPI_Aint *state);
int fortran_Win_create_keyval(procedure *copy, procedure *delete, int *keyval, MPI_Aint *state);
int fortran_Keyval_create(procedure *copy, procedure *delete, int *keyval, int *state);
int fortran_Grequest_start(procedure *query, procedure *free, procedure *cancel, MPI_Aint *state, int *request);
int fortran_Register_datarep(char *name, procedure *read, procedure *write, procedure *extent, MPI_Aint *state, size_t length);
int fortran_Register_datarep_c(char *name, procedure *read, procedure *write, procedure *extent, MPI_Aint *state, size_t length);

int fortran_Comm_spawn(char *command, char *argv, int *maxprocs, int *info, int *root, int *comm, int *intercomm, int *errcodes,
                       size_t command_length, size_t argv_length);
int fortran_Comm_spawn_multiple(int *count, char *commands, char *argvs, int *maxprocs, int *infos, int *root, int *comm, int *intercomm,
                                int *errcodes, size_t command_length, size_t argv_length);
int fortran_Info_get_string(int *info, char *key, int *buflen, char *value, int *flag, size_t key_length, size_t value_length);
int fortran_Session_get_nth_pset(int *session, int *info, int *n, int *pset_len, char *name, size_t name_length);
// declare_compiler tells the C library about Fortran's types, once.
void declare_compiler(void);

#pragma GCC visibility pop
