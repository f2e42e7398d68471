// Attributes and their keys. The library stores the values itself, so that a thread may read one while another replaces it.
// Those that Fortran sets are integers, whose address C gets.
#include "translate.h"

#include <pthread.h>
#include <search.h>

// How MPICH's bindings for other languages say what they set or expect. A third kind, a default INTEGER, comes widened.
enum { POINTER = 0, INTEGER = 1 };

typedef int copy_function(int object, int keyval, void *state, void *value, void *copy, int *flag);
typedef int delete_function(int object, int keyval, void *value, void *state);
// A proxy calls a function of another language.
typedef int copy_proxy(copy_function *function, int object, int keyval, void *state, int kind, void *value, void **copy, int *flag);
typedef int delete_proxy(delete_function *function, int object, int keyval, int kind, void *value, void *state);

struct key {
    int keyval; // first, so that a key can be found by an int
    copy_function *copy;
    delete_function *delete;
    void *state;
    copy_proxy *copy_proxy;
    delete_proxy *delete_proxy;
    int kind; // of the values that the proxies get
};

// The keys are kept for good. The library reuses the number of one that is gone, and with it the entry here.
static pthread_mutex_t keys_mutex = PTHREAD_MUTEX_INITIALIZER;
static void *keys;

static int compare_keys(const void *a, const void *b) { return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b); }

// key_for returns the entry of a number, which it adds if there is none.
static struct key *key_for(int keyval) {
    pthread_mutex_lock(&keys_mutex);
    struct key **found = tfind(&keyval, &keys, compare_keys), *key = found ? *found : allocate(1, sizeof *key);
    if (!found) {
        key->keyval = keyval;
        if (!tsearch(key, &keys, compare_keys))
            abort();
    }
    pthread_mutex_unlock(&keys_mutex);
    return key;
}

// This is MPI_COMM_DUP_FN and its like.
VISIBLE int MPIR_Dup_fn(int object, int keyval, void *state, void *value, void *copy, int *flag) {
    *(void **)copy = value;
    *flag = 1;
    return MPI_SUCCESS;
}

static int copy_attribute(int object, int keyval, void *value, void *copy, int *flag) {
    struct key *key = key_for(keyval);
    *flag = 0;
    if (!key->copy)
        return MPI_SUCCESS;
    if (key->copy_proxy)
        return error_in(key->copy_proxy(key->copy, object, keyval, key->state, __atomic_load_n(&key->kind, __ATOMIC_RELAXED), value, copy, flag));
    return error_in(key->copy(object, keyval, key->state, value, copy, flag));
}

static int delete_attribute(int object, int keyval, void *value) {
    struct key *key = key_for(keyval);
    if (!key->delete)
        return MPI_SUCCESS;
    if (key->delete_proxy)
        return error_in(key->delete_proxy(key->delete, object, keyval, __atomic_load_n(&key->kind, __ATOMIC_RELAXED), value, key->state));
    return error_in(key->delete(object, keyval, value, key->state));
}

// expect_integers comes before Fortran sets an attribute. Only that tells a key of Fortran's from one of C++, which has proxies too.
static void expect_integers(int keyval) {
    struct key *key = key_for(keyval);
    if (key->copy_proxy && __atomic_load_n(&key->kind, __ATOMIC_RELAXED) == POINTER && CALL(Keyval_use_integers, keyval) == MPI_SUCCESS)
        __atomic_store_n(&key->kind, INTEGER, __ATOMIC_RELAXED);
}

// The bindings call this right after they have made the key.
VISIBLE void MPII_Keyval_set_proxy(int keyval, copy_proxy *copy, delete_proxy *delete) {
    struct key *key = key_for(keyval);
    key->copy_proxy = copy, key->delete_proxy = delete;
}

// constant returns the address of an int that has a small value for good.
static const int *constant(int value) {
    static const int values[] = {-3, -2, -1, 0, 1, 2, 3, 4};
    return &values[value - values[0]];
}

static bool is_predefined(int keyval) {
    return (keyval >= MPICH_TAG_UB && keyval <= MPICH_APPNUM + 1) || (keyval >= MPICH_WIN_BASE && keyval <= MPICH_WIN_MODEL + 1);
}

// A predefined key has an odd number in C, and the next one in Fortran.
static int as_in_c(int keyval) { return is_predefined(keyval) ? (keyval - 1) | 1 : keyval; }

// predefined_out converts what the library has found under a predefined key.
static void *predefined_out(int keyval, void *found, int kind) {
    static int last_used_code;
    const int *value = found;
    bool by_address = kind == POINTER && (as_in_c(keyval) == keyval || keyval < MPICH_WIN_BASE);
    switch (as_in_c(keyval)) {
    case MPICH_WIN_BASE:
        return found;
    case MPICH_WIN_SIZE:
        return by_address ? found : (void *)*(MPI_Aint *)found;
    case MPICH_HOST:
    case MPICH_IO:
        value = *value < 0 ? constant(rank_out(*value)) : value;
        break;
    case MPICH_LASTUSEDCODE:
        __atomic_store_n(&last_used_code, error_out(*value), __ATOMIC_RELAXED);
        value = &last_used_code;
        break;
    case MPICH_WIN_CREATE_FLAVOR:
        value = constant(flavor_out(*value));
        break;
    case MPICH_WIN_MODEL:
        value = constant(model_out(*value));
    }
    return by_address ? (void *)value : (void *)(intptr_t)*value;
}

// ATTRIBUTES defines the functions for one type of object, which has the name Kind in those of functions.
#define ATTRIBUTES(Kind, Type, create_keyval, set_attr, get_attr)                                                                 \
    static int copy_##Kind(MPI_##Type object, int keyval, void *state, void *value, void *result, int *flag) {                    \
        return copy_attribute(Type##_out(object), keyval, value, result, flag);                                                   \
    }                                                                                                                             \
    static int delete_##Kind(MPI_##Type object, int keyval, void *value, void *state) {                                           \
        return delete_attribute(Type##_out(object), keyval, value);                                                               \
    }                                                                                                                             \
    EXPORT(int, create_keyval, copy_function *copy, delete_function *delete, int *keyval, void *state) {                          \
        int code = CALL(Kind##_create_keyval, copy_##Kind, delete_##Kind, keyval, NULL);                                          \
        if (code == MPI_SUCCESS) {                                                                                                \
            struct key *key = key_for(*keyval);                                                                                   \
            key->copy = copy, key->delete = delete, key->state = state;                                                           \
            key->copy_proxy = NULL, key->delete_proxy = NULL, key->kind = POINTER;                                                \
        }                                                                                                                         \
        return finish(code);                                                                                                      \
    }                                                                                                                             \
    VISIBLE int MPII_##Kind##_set_attr(int object, int keyval, void *value, int kind) {                                           \
        if (kind == POINTER)                                                                                                      \
            return finish(CALL(Kind##_set_attr, Type##_in(object), keyval_in(keyval), value));                                    \
        expect_integers(keyval);                                                                                                  \
        return finish(CALL(Kind##_set_attr_integer, Type##_in(object), keyval_in(keyval), (MPI_Aint)value));                      \
    }                                                                                                                             \
    VISIBLE int MPII_##Kind##_get_attr(int object, int keyval, void *result, int *flag, int kind) {                               \
        if (kind != POINTER && !is_predefined(keyval))                                                                            \
            return finish(CALL(Kind##_get_attr_integer, Type##_in(object), keyval_in(keyval), result, flag));                     \
        int code = CALL(Kind##_get_attr, Type##_in(object), keyval_in(as_in_c(keyval)), result, flag);                            \
        if (code == MPI_SUCCESS && *flag && is_predefined(keyval))                                                                \
            *(void **)result = predefined_out(keyval, *(void **)result, kind);                                                    \
        return finish(code);                                                                                                      \
    }                                                                                                                             \
    EXPORT(int, set_attr, int object, int keyval, void *value) { return MPII_##Kind##_set_attr(object, keyval, value, POINTER); } \
    EXPORT(int, get_attr, int object, int keyval, void *result, int *flag) { return MPII_##Kind##_get_attr(object, keyval, result, flag, POINTER); }

ATTRIBUTES(Comm, Comm, MPI_Comm_create_keyval, MPI_Comm_set_attr, MPI_Comm_get_attr)
ATTRIBUTES(Type, Datatype, MPI_Type_create_keyval, MPI_Type_set_attr, MPI_Type_get_attr)
ATTRIBUTES(Win, Win, MPI_Win_create_keyval, MPI_Win_set_attr, MPI_Win_get_attr)

EXPORT(int, MPI_Keyval_create, copy_function *copy, delete_function *delete, int *keyval, void *state) {
    return mpich_MPI_Comm_create_keyval(copy, delete, keyval, state);
}
EXPORT(int, MPI_Attr_put, int comm, int keyval, void *value) { return MPII_Comm_set_attr(comm, keyval, value, POINTER); }
EXPORT(int, MPI_Attr_get, int comm, int keyval, void *result, int *flag) { return MPII_Comm_get_attr(comm, keyval, result, flag, POINTER); }
