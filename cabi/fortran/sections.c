// Buffers of mpi_f08 that are not contiguous, such as a(1:n:2, :). The standard has a call act as on
// a contiguous array with the same elements. There are two ways to that:
//
//   - Where a count and a datatype describe the whole buffer, a derived datatype takes their place.
//   - Otherwise the call gets a contiguous copy, which is copied back when the operation has completed.
#include "bindings.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RANK = 15 };

// The shape of a section. Strides are in bytes.
struct section {
    char *base;
    size_t element_bytes, elements;
    int rank;
    struct { ptrdiff_t extent, stride; } dimensions[MAX_RANK];
};

struct copy {
    struct copy *next;
    struct section section;
    enum access access;
    int request;
    int index;   // of the request, in the call that has taken this copy
    bool active; // the operation may be using the data
    _Alignas(16) char data[];
};

// unit_of returns the bytes that a stride of 1 stands for. That is more than an element for a pointer to the components of an array.
static ptrdiff_t unit_of(const struct descriptor *d) { return d->span > (ptrdiff_t)d->element_bytes ? d->span : (ptrdiff_t)d->element_bytes; }

// An array of assumed size has a last extent below 0, and is contiguous.
static bool is_contiguous(const struct descriptor *d) {
    bool adjacent = true;
    ptrdiff_t bytes = d->element_bytes;
    for (int i = 0; i < d->rank; i++) {
        ptrdiff_t extent = d->dimensions[i].upper - d->dimensions[i].lower + 1;
        if (extent <= 0)
            return true;
        adjacent &= extent == 1 || d->dimensions[i].stride * unit_of(d) == bytes;
        bytes *= extent;
    }
    return adjacent;
}

static struct section section_of(const struct descriptor *d) {
    struct section s = {.base = d->base, .element_bytes = d->element_bytes, .elements = 1, .rank = d->rank};
    for (int i = 0; i < d->rank; i++) {
        s.dimensions[i].extent = d->dimensions[i].upper - d->dimensions[i].lower + 1;
        s.dimensions[i].stride = d->dimensions[i].stride * unit_of(d);
        s.elements *= s.dimensions[i].extent;
    }
    return s;
}

void *contiguous_section(struct sections *s, const struct descriptor *buffer) {
    if (!is_contiguous(buffer))
        s->problem = "the buffer must be contiguous, and this array section is not";
    return buffer->base;
}

// move copies the first so many dimensions of a section, from the given place on. It returns the rest of the data.
static char *move(const struct section *s, int dimensions, char *place, char *data, bool back) {
    if (dimensions == 0) {
        memcpy(back ? place : data, back ? data : place, s->element_bytes);
        return data + s->element_bytes;
    }
    for (ptrdiff_t i = 0; i < s->dimensions[dimensions - 1].extent; i++)
        data = move(s, dimensions - 1, place + i * s->dimensions[dimensions - 1].stride, data, back);
    return data;
}

// A buffer that the call writes is copied in as well, since it may write only a part.
static void copy_in(struct copy *c) {
    move(&c->section, c->section.rank, c->section.base, c->data, false);
    c->active = true;
}

static void copy_back(struct copy *c) {
    if (c->active && c->access == WRITES)
        move(&c->section, c->section.rank, c->section.base, c->data, true);
    c->active = false;
}

void *copy_section(struct sections *s, const struct descriptor *buffer, enum access access) {
    if (is_contiguous(buffer))
        return buffer->base;
    if (s->duration == UNTIL_LATER_CALL) {
        s->problem = "the array section is not contiguous, so the datatype must lie within one of its elements";
        return NULL;
    }
    struct section section = section_of(buffer);
    struct copy *c = allocate(sizeof *c + section.elements * section.element_bytes);
    *c = (struct copy){.next = s->copies, .section = section, .access = access};
    s->copies = c;
    if (s->duration != PERSISTENT_REQUEST)
        copy_in(c);
    return c->data;
}

// leading_elements returns a datatype for the first count elements of a section, each of which is a datatype.
// Those are some whole slices of the last dimension, then some of the one before it, and so on.
static MPI_Datatype leading_elements(const struct section *s, MPI_Count count, MPI_Datatype datatype, MPI_Aint extent) {
    // Level 0 is the datatypes within one element of the array, and level i its dimension i.
    MPI_Datatype slices[MAX_RANK + 1] = {datatype}, parts[MAX_RANK + 1], whole;
    MPI_Count sizes[MAX_RANK + 1] = {1}, strides[MAX_RANK + 1] = {extent}, places[MAX_RANK + 1], ones[MAX_RANK + 1], place = 0;
    for (int i = 0; i < s->rank; i++) {
        MPI_Count length = i == 0 ? (MPI_Count)s->element_bytes / extent : s->dimensions[i - 1].extent;
        PMPI_Type_create_hvector_c(length, 1, strides[i], slices[i], &slices[i + 1]);
        sizes[i + 1] = sizes[i] * length, strides[i + 1] = s->dimensions[i].stride;
    }
    int used = 0;
    for (int i = s->rank; i >= 0; i--) {
        MPI_Count length = count / sizes[i];
        if (length > 0) {
            PMPI_Type_create_hvector_c(length, 1, strides[i], slices[i], &parts[used]);
            places[used] = place, ones[used++] = 1;
            place += length * strides[i], count %= sizes[i];
        }
        if (i > 0)
            PMPI_Type_free(&slices[i]);
    }
    PMPI_Type_create_struct_c(used, ones, places, parts, &whole);
    PMPI_Type_commit(&whole);
    while (used > 0)
        PMPI_Type_free(&parts[--used]);
    return whole;
}

void *describe_section(struct sections *s, const struct descriptor *buffer, enum access access, MPI_Count elements, void **count, int **datatype) {
    MPI_Datatype type = HANDLE(Datatype, **datatype);
    MPI_Aint lower, extent, first, span;
    if (is_contiguous(buffer) || elements <= 0 || type == MPI_DATATYPE_NULL || PMPI_Type_get_extent(type, &lower, &extent) != MPI_SUCCESS)
        return buffer->base;
    PMPI_Type_get_true_extent(type, &first, &span);
    struct section section = section_of(buffer);
    MPI_Count last; // the place of the last element
    if (span > 0 && (__builtin_mul_overflow(elements - 1, extent, &last) || first < (last < 0 ? -last : 0) ||
                     (last > 0 ? last : 0) > (MPI_Count)(section.elements * section.element_bytes) - first - span)) {
        s->problem = "the count and the datatype reach beyond the array section";
        return NULL;
    }
    if (span == 0 || extent < first + span || section.element_bytes % extent != 0)
        return copy_section(s, buffer, access);
    __auto_type description = &s->descriptions[s->described++];
    description->count = 1, description->datatype = INTEGER(leading_elements(&section, elements, type, extent));
    *count = &description->count, *datatype = &description->datatype;
    return buffer->base;
}

void refuse_sections(struct sections *s, const char *call, enum object kind, int object) {
    char text[MPI_MAX_ERROR_STRING];
    snprintf(text, sizeof text, "%s: %s", call, s->problem);
    if (PMPI_Add_error_code(MPI_ERR_BUFFER, &s->code) != MPI_SUCCESS || PMPI_Add_error_string(s->code, text) != MPI_SUCCESS)
        s->code = MPI_ERR_BUFFER;
    if (kind == WIN) {
        PMPI_Win_call_errhandler(HANDLE(Win, object), s->code);
    } else if (kind == FH) {
        PMPI_File_call_errhandler(HANDLE(File, object), s->code);
    } else if (kind == COMM) {
        PMPI_Comm_call_errhandler(HANDLE(Comm, object), s->code);
    } else { // as the C library has it
        MPI_Errhandler handler;
        PMPI_Comm_get_errhandler(MPI_COMM_SELF, &handler);
        PMPI_Comm_call_errhandler(handler == MPI_ERRORS_ARE_FATAL ? MPI_COMM_WORLD : MPI_COMM_SELF, s->code);
        PMPI_Errhandler_free(&handler);
    }
}

// The copies of requests that exist. A call holds those of its own requests meanwhile, because another
// thread may get the same handle as soon as the C function has completed one.
static pthread_mutex_t pending_lock = PTHREAD_MUTEX_INITIALIZER;
struct copy *pending_copies; // read without the lock only to see if it is null

static void add_pending(struct copy *c) {
    pthread_mutex_lock(&pending_lock);
    c->next = pending_copies;
    __atomic_store_n(&pending_copies, c, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&pending_lock);
}

static bool is_complete(int request) {
    int flag = 0;
    PMPI_Request_get_status(HANDLE(Request, request), &flag, MPI_STATUS_IGNORE);
    return flag;
}

int end_sections(struct sections *s, const int *request) {
    while (s->described > 0)
        PMPI_Type_free(&(MPI_Datatype){HANDLE(Datatype, s->descriptions[--s->described].datatype)});
    if (!s->copies)
        return s->code;
    // Operations that complete at once share a handle, so theirs must not be kept.
    bool pending = s->code == MPI_SUCCESS && request && (s->duration == PERSISTENT_REQUEST || !is_complete(*request));
    for (struct copy *c = s->copies, *next; c; c = next) {
        next = c->next;
        if (pending) {
            c->request = *request;
            add_pending(c);
        } else {
            copy_back(c);
            free(c);
        }
    }
    return s->code;
}

struct copy *take_pending_copies(const int *requests, int count, enum event event) {
    struct copy *taken = NULL;
    pthread_mutex_lock(&pending_lock);
    for (struct copy **link = &pending_copies, *c; (c = *link);) {
        for (c->index = 0; c->index < count && requests[c->index] != c->request;)
            c->index++;
        if (c->index < count) {
            __atomic_store_n(link, c->next, __ATOMIC_RELAXED);
            c->next = taken, taken = c;
        } else {
            link = &c->next;
        }
    }
    pthread_mutex_unlock(&pending_lock);
    for (struct copy *c = taken; c; c = c->next) {
        if (event == STARTS && !c->active)
            copy_in(c);
    }
    return taken;
}

void put_back_copies(struct copy *copies, const int *requests, enum event event) {
    for (struct copy *c = copies, *next; c; c = next) {
        next = c->next;
        bool gone = HANDLE(Request, requests[c->index]) == MPI_REQUEST_NULL;
        if (event == COMPLETES && c->active && (gone || is_complete(c->request)))
            copy_back(c);
        if (!gone)
            add_pending(c);
        else if (!c->active) // Nothing will tell when an operation that was freed under way has ended.
            free(c);
    }
}
