// Runs a collective in all six of its forms. It reads in, and must leave out equal to want.
#include "check.h"

enum { CELLS = 48, UNTOUCHED = -1 };

static int in[CELLS], out[CELLS], want[CELLS];

// Two ints around a gap. One side of a call uses it and the other MPI_INT, so that the sides cannot be confused.
static MPI_Datatype spaced;

// cell is what a rank has in in[i].
static int cell(int owner, int i) { return 100 * (owner + 1) + i; }

static void clear(int *cells) {
    for (int i = 0; i < CELLS; i++)
        cells[i] = UNTOUCHED;
}

static void prepare(void) {
    for (int i = 0; i < CELLS; i++)
        in[i] = cell(rank, i);
    clear(out), clear(want);
    MPI_Type_vector(2, 1, 2, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
}

// expect says that count elements of spaced arrive at a displacement, from the owner's in[first] onwards.
static void expect(int displacement, int count, int owner, int first) {
    for (int i = 0; i < count; i++) {
        want[3 * (displacement + i)] = cell(owner, first + 2 * i);
        want[3 * (displacement + i) + 2] = cell(owner, first + 2 * i + 1);
    }
}

static void verify(const char *call) {
    for (int i = 0; i < CELLS; i++) {
        if (out[i] != want[i])
            printf("%s: out[%d] is %d, want %d\n", call, i, out[i], want[i]);
        CHECK(out[i] == want[i] && in[i] == cell(rank, i));
    }
    clear(out);
}

static void finish(const char *call, MPI_Request *request) {
    CHECK(*request != MPI_REQUEST_NULL);
    MPI_Wait(request, MPI_STATUS_IGNORE);
    verify(call);
}

static void start_twice(const char *call, MPI_Request *request) {
    for (int i = 0; i < 2; i++) {
        MPI_Start(request);
        finish(call, request);
    }
    MPI_Request_free(request);
}

#define THREE_FORMS(blocking, nonblocking, persistent, Count, Displacement, ...) \
    do {                                                                         \
        typedef Count count __attribute__((unused));                             \
        typedef Displacement displacement __attribute__((unused));               \
        MPI_Request request;                                                     \
        blocking(__VA_ARGS__);                                                   \
        verify(#blocking);                                                       \
        nonblocking(__VA_ARGS__, &request);                                      \
        finish(#nonblocking, &request);                                          \
        persistent(__VA_ARGS__, MPI_INFO_NULL, &request);                        \
        start_twice(#persistent, &request);                                      \
    } while (0)

// Among the arguments of FORMS, these make arrays of the width that each form takes.
#define COUNTS(...) ((count[]){__VA_ARGS__})
#define DISPLACEMENTS(...) ((displacement[]){__VA_ARGS__})

#define FORMS(Name, Iname, ...)                                                                                \
    do {                                                                                                       \
        THREE_FORMS(MPI_##Name, MPI_##Iname, MPI_##Name##_init, int, int, __VA_ARGS__);                        \
        THREE_FORMS(MPI_##Name##_c, MPI_##Iname##_c, MPI_##Name##_init_c, MPI_Count, MPI_Aint, __VA_ARGS__);   \
        clear(want);                                                                                           \
    } while (0)
