// Conversions of arrays and strings between Fortran and C.
#include "../layer.h"
#include "bindings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// In the data section, this is a definition that the linker prefers to a program's common block. From
// the other section, each shared object that uses MPI would get a block of its own.
struct markers gompi_markers_ __attribute__((section(".data"), aligned(64)));

// The linker defines these around this library.
extern const char __ehdr_start[] __attribute__((visibility("hidden"))), __etext[] __attribute__((visibility("hidden")));

__attribute__((constructor)) static void introduce_to_c(void) {
    gompi_add_layer(__ehdr_start, __etext);
    MPI_F_STATUS_IGNORE = (MPI_Fint *)&gompi_markers_.status_ignore;
    MPI_F_STATUSES_IGNORE = (MPI_Fint *)&gompi_markers_.statuses_ignore;
    MPI_F08_STATUS_IGNORE = (MPI_F08_status *)&gompi_markers_.status_ignore;
    MPI_F08_STATUSES_IGNORE = (MPI_F08_status *)&gompi_markers_.statuses_ignore;
}

void *allocate(size_t bytes) {
    void *memory = malloc(bytes ? bytes : 1);
    if (!memory) {
        fprintf(stderr, "gompi: no memory for %zu bytes of a Fortran call's arguments\n", bytes);
        PMPI_Abort(MPI_COMM_WORLD, MPI_ERR_NO_MEM);
    }
    return memory;
}

void *scratch_alloc(struct scratch *s, size_t bytes) {
    size_t words = (bytes + sizeof *s->room - 1) / sizeof *s->room;
    if (words <= sizeof s->room / sizeof *s->room - s->used) {
        s->used += words;
        return &s->room[s->used - words];
    }
    void **block = allocate(sizeof *block + bytes);
    *block = s->blocks;
    s->blocks = block;
    return block + 1;
}

void scratch_free(struct scratch *s) {
    for (void **next; s->blocks; s->blocks = next) {
        next = *s->blocks;
        free(s->blocks);
    }
}

void *widen(struct scratch *s, const int *integers, MPI_Count count) {
    intptr_t *wide = scratch_alloc(s, count > 0 ? count * sizeof *wide : 0); // The C function reports a negative count.
    for (MPI_Count i = 0; i < count; i++)
        wide[i] = integers[i];
    return wide;
}

void narrow(int *integers, const void *wide, MPI_Count count) {
    for (MPI_Count i = 0; i < count; i++)
        integers[i] = ((const intptr_t *)wide)[i];
}

void count_from_one(int *indices, int count) {
    for (int i = 0; i < count; i++)
        indices[i] += indices[i] >= 0; // and not MPI_UNDEFINED
}

int count_peers(int handle, enum peers which) {
    MPI_Comm comm = HANDLE(Comm, handle);
    int inter, topology, rank, weighted, in = 0, out = 0;
    if (comm == MPI_COMM_NULL || PMPI_Comm_test_inter(comm, &inter) != MPI_SUCCESS)
        return 0;
    if (which == RANKS) {
        (inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &in);
        return in;
    }
    PMPI_Topo_test(comm, &topology);
    switch (topology) {
    case MPI_CART:
        PMPI_Cartdim_get(comm, &in);
        return 2 * in;
    case MPI_GRAPH:
        PMPI_Comm_rank(comm, &rank);
        PMPI_Graph_neighbors_count(comm, rank, &in);
        return in;
    case MPI_DIST_GRAPH:
        PMPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
    }
    return which == SOURCES ? in : out;
}

char *c_string(struct scratch *s, const char *text, size_t length) {
    while (length > 0 && text[length - 1] == ' ')
        length--;
    char *copy = memcpy(scratch_alloc(s, length + 1), text, length);
    copy[length] = 0;
    return copy;
}

char *c_word(struct scratch *s, const char *text, size_t length) {
    char *copy = c_string(s, text, length);
    return copy + strspn(copy, " ");
}

enum { LONGEST_STRING = MPI_MAX_LIBRARY_VERSION_STRING };

// The room has no null byte until the call writes a string.
char *string_room(struct scratch *s) { return memset(scratch_alloc(s, LONGEST_STRING), ' ', LONGEST_STRING); }

void put_string(char *text, size_t length, const char *room) {
    size_t written = strnlen(room, LONGEST_STRING);
    if (written == LONGEST_STRING)
        return;
    memset(text, ' ', length);
    memcpy(text, room, written < length ? written : length);
}
