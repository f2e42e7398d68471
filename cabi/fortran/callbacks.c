// Callbacks that are written in Fortran, which takes every argument by address and gives the result in a last one.
#include "bindings.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

// Attributes

typedef void copy_procedure(int *object, int *keyval, MPI_Aint *state, MPI_Aint *in, MPI_Aint *out, int *flag, int *ierror);
typedef void delete_procedure(int *object, int *keyval, MPI_Aint *value, MPI_Aint *state, int *ierror);

struct key {
    int keyval;
    copy_procedure *copy;
    delete_procedure *delete;
    MPI_Aint state;
    bool narrow; // from MPI_KEYVAL_CREATE, whose procedures take default INTEGERs
};

// A key may outlive the call that frees it. So it is kept until the library hands out its number again.
static pthread_mutex_t keys_lock = PTHREAD_MUTEX_INITIALIZER;
static void *keys;

static int compare_keys(const void *a, const void *b) { return ((const struct key *)a)->keyval - ((const struct key *)b)->keyval; }

static void keep_key(struct key *key) {
    pthread_mutex_lock(&keys_lock);
    struct key **place = tsearch(key, &keys, compare_keys);
    if (place && *place != key) {
        free(*place);
        *place = key;
    }
    pthread_mutex_unlock(&keys_lock);
}

static int copy_attribute(MPI_Comm object, int keyval, void *state, void *in, void *out, int *flag) {
    struct key *key = state;
    MPI_Aint copied = 0;
    int code = MPI_SUCCESS;
    key->copy(&(int){INTEGER(object)}, &keyval, &key->state, &(MPI_Aint){(MPI_Aint)in}, &copied, flag, &code);
    *(MPI_Aint *)out = key->narrow ? (int)copied : copied;
    return code;
}

static int delete_attribute(MPI_Comm object, int keyval, void *value, void *state) {
    struct key *key = state;
    int code = MPI_SUCCESS;
    key->delete(&(int){INTEGER(object)}, &keyval, &(MPI_Aint){(MPI_Aint)value}, &key->state, &code);
    return code;
}

// The functions for datatypes and windows differ from that for communicators only in the type of a handle.
static int create_keyval(procedure *create, procedure *copy, procedure *delete, int *keyval, MPI_Aint state, bool narrow) {
    struct key *key = allocate(sizeof *key);
    int code = ((__typeof__(MPI_Comm_create_keyval) *)create)(copy_attribute, delete_attribute, keyval, key);
    if (code != MPI_SUCCESS) {
        free(key);
        return code;
    }
    *key = (struct key){*keyval, (copy_procedure *)copy, (delete_procedure *)delete, state, narrow};
    keep_key(key);
    return PMPIX_Keyval_use_integers(*keyval);
}

int fortran_Comm_create_keyval(procedure *copy, procedure *delete, int *keyval, MPI_Aint *state) {
    return create_keyval((procedure *)MPI_Comm_create_keyval, copy, delete, keyval, *state, false);
}

int fortran_Type_create_keyval(procedure *copy, procedure *delete, int *keyval, MPI_Aint *state) {
    return create_keyval((procedure *)MPI_Type_create_keyval, copy, delete, keyval, *state, false);
}

int fortran_Win_create_keyval(procedure *copy, procedure *delete, int *keyval, MPI_Aint *state) {
    return create_keyval((procedure *)MPI_Win_create_keyval, copy, delete, keyval, *state, false);
}

int fortran_Keyval_create(procedure *copy, procedure *delete, int *keyval, int *state) {
    return create_keyval((procedure *)MPI_Keyval_create, copy, delete, keyval, *state, true);
}

// Generalized requests

struct generalized {
    void (*query)(MPI_Aint *state, MPI_Status *status, int *ierror);
    void (*free)(MPI_Aint *state, int *ierror);
    void (*cancel)(MPI_Aint *state, int *complete, int *ierror);
    MPI_Aint *state; // the program's own variable, since programs for other libraries count on changing it
};

static int query_request(void *state, MPI_Status *status) {
    struct generalized *g = state;
    int code = MPI_SUCCESS;
    g->query(g->state, status, &code);
    return code;
}

static int free_request(void *state) {
    struct generalized *g = state;
    int code = MPI_SUCCESS;
    g->free(g->state, &code);
    free(g);
    return code;
}

static int cancel_request(void *state, int complete) {
    struct generalized *g = state;
    int code = MPI_SUCCESS;
    g->cancel(g->state, &complete, &code);
    return code;
}

int fortran_Grequest_start(procedure *query, procedure *release, procedure *cancel, MPI_Aint *state, int *request) {
    struct generalized *g = allocate(sizeof *g);
    *g = (struct generalized){(__typeof__(g->query))query, (__typeof__(g->free))release, (__typeof__(g->cancel))cancel, state};
    MPI_Request started = MPI_REQUEST_NULL;
    int code = MPI_Grequest_start(query_request, free_request, cancel_request, g, &started);
    if (code != MPI_SUCCESS)
        free(g);
    *request = INTEGER(started);
    return code;
}

// Representations of data in files

typedef void conversion_procedure(void *user, int *datatype, MPI_Count *count, void *file, MPI_Offset *position, MPI_Aint *state, int *ierror);

struct datarep {
    conversion_procedure *read, *write;
    void (*extent)(int *datatype, MPI_Aint *extent, MPI_Aint *state, int *ierror);
    MPI_Aint state;
};

static int convert(conversion_procedure *conversion, void *user, MPI_Datatype datatype, MPI_Count count, void *file, MPI_Offset position,
                   struct datarep *d) {
    int code = MPI_SUCCESS;
    conversion(user, &(int){INTEGER(datatype)}, &count, file, &position, &d->state, &code);
    return code;
}

#define CONVERSION(name, direction, count_type)                                                                          \
    static int name(void *user, MPI_Datatype datatype, count_type count, void *file, MPI_Offset position, void *state) { \
        return convert(((struct datarep *)state)->direction, user, datatype, count, file, position, state);              \
    }
CONVERSION(read_data, read, int)
CONVERSION(write_data, write, int)
CONVERSION(read_large_data, read, MPI_Count)
CONVERSION(write_large_data, write, MPI_Count)

static int find_extent(MPI_Datatype datatype, MPI_Aint *extent, void *state) {
    struct datarep *d = state;
    int code = MPI_SUCCESS;
    d->extent(&(int){INTEGER(datatype)}, extent, &d->state, &code);
    return code;
}

// Only its address is used.
void mpi_conversion_fn_null_(void) {}
ALIAS(mpi_conversion_fn_null_c_, mpi_conversion_fn_null_);

static bool converts(procedure *p) { return p != mpi_conversion_fn_null_ && p != mpi_conversion_fn_null_c_; }

static int register_datarep(bool large, char *name, size_t length, procedure *read, procedure *write, procedure *extent, MPI_Aint state) {
    struct datarep *d = allocate(sizeof *d); // for good, as the representation is
    *d = (struct datarep){(conversion_procedure *)read, (conversion_procedure *)write, (__typeof__(d->extent))extent, state};
    SCRATCH(s);
    name = c_word(&s, name, length);
    int code = large ? MPI_Register_datarep_c(name, converts(read) ? read_large_data : NULL, converts(write) ? write_large_data : NULL, find_extent, d)
                     : MPI_Register_datarep(name, converts(read) ? read_data : NULL, converts(write) ? write_data : NULL, find_extent, d);
    scratch_free(&s);
    if (code != MPI_SUCCESS)
        free(d);
    return code;
}

int fortran_Register_datarep(char *name, procedure *read, procedure *write, procedure *extent, MPI_Aint *state, size_t length) {
    return register_datarep(false, name, length, read, write, extent, *state);
}

int fortran_Register_datarep_c(char *name, procedure *read, procedure *write, procedure *extent, MPI_Aint *state, size_t length) {
    return register_datarep(true, name, length, read, write, extent, *state);
}

// The predefined callbacks of attributes, which a program may also call.

void mpi_null_copy_fn_(int *object, int *keyval, void *state, void *in, void *out, int *flag, int *ierror) { *flag = 0, *ierror = MPI_SUCCESS; }
ALIAS(mpi_comm_null_copy_fn_, mpi_null_copy_fn_);
ALIAS(mpi_type_null_copy_fn_, mpi_null_copy_fn_);
ALIAS(mpi_win_null_copy_fn_, mpi_null_copy_fn_);

void mpi_null_delete_fn_(int *object, int *keyval, void *value, void *state, int *ierror) { *ierror = MPI_SUCCESS; }
ALIAS(mpi_comm_null_delete_fn_, mpi_null_delete_fn_);
ALIAS(mpi_type_null_delete_fn_, mpi_null_delete_fn_);
ALIAS(mpi_win_null_delete_fn_, mpi_null_delete_fn_);

void mpi_dup_fn_(int *object, int *keyval, void *state, int *in, int *out, int *flag, int *ierror) { *out = *in, *flag = 1, *ierror = MPI_SUCCESS; }

void mpi_comm_dup_fn_(int *object, int *keyval, void *state, MPI_Aint *in, MPI_Aint *out, int *flag, int *ierror) {
    *out = *in, *flag = 1, *ierror = MPI_SUCCESS;
}
ALIAS(mpi_type_dup_fn_, mpi_comm_dup_fn_);
ALIAS(mpi_win_dup_fn_, mpi_comm_dup_fn_);
