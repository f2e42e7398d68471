// Attributes and their keys. An attribute that Fortran has set is an integer, and C must get its address. So what
// the library stores is always a struct attribute, which the delete callback of its key frees.
#include "translate.h"

#include <pthread.h>
#include <search.h>

// How MPICH's bindings for other languages say what they set or expect. The other values are integers of two sizes.
enum { POINTER = 0 };

struct attribute {
    void *value;
    int kind;
};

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

static struct attribute *new_attribute(void *value, int kind) {
    struct attribute *a = allocate(1, sizeof *a);
    *a = (struct attribute){value, kind};
    return a;
}

static void *value_for_c(struct attribute *a) { return a->kind == POINTER ? a->value : &a->value; }

// This is MPI_COMM_DUP_FN and its like.
VISIBLE int MPIR_Dup_fn(int object, int keyval, void *state, void *value, void *copy, int *flag) {
    *(void **)copy = value;
    *flag = 1;
    return MPI_SUCCESS;
}

static int copy_attribute(int object, int keyval, struct attribute *a, void *result, int *flag) {
    struct key *key = key_for(keyval);
    void *copy = NULL;
    int code = MPI_SUCCESS;
    *flag = 0;
    if (key->copy && key->copy_proxy)
        code = key->copy_proxy(key->copy, object, keyval, key->state, a->kind, a->value, &copy, flag);
    else if (key->copy)
        code = key->copy(object, keyval, key->state, value_for_c(a), &copy, flag);
    if (code == MPI_SUCCESS && *flag)
        *(void **)result = new_attribute(copy == &a->value ? a->value : copy, a->kind);
    return error_in(code);
}

static int delete_attribute(int object, int keyval, struct attribute *a) {
    struct key *key = key_for(keyval);
    int code = MPI_SUCCESS;
    if (key->delete && key->delete_proxy)
        code = key->delete_proxy(key->delete, object, keyval, a->kind, a->value, key->state);
    else if (key->delete)
        code = key->delete(object, keyval, value_for_c(a), key->state);
    if (code == MPI_SUCCESS) // or else the attribute stays
        free(a);
    return error_in(code);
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

// attribute_out converts what the library has found under a key.
static void *attribute_out(int keyval, void *found, int kind) {
    static int last_used_code;
    const int *value = found;
    if (keyval == MPIX_FT) // the one predefined key that MPICH lacks
        return found;
    if (!is_predefined(keyval))
        return kind == POINTER ? value_for_c(found) : ((struct attribute *)found)->value;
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
            key->copy = copy, key->delete = delete, key->state = state, key->copy_proxy = NULL, key->delete_proxy = NULL;         \
        }                                                                                                                         \
        return finish(code);                                                                                                      \
    }                                                                                                                             \
    VISIBLE int MPII_##Kind##_set_attr(int object, int keyval, void *value, int kind) {                                           \
        struct attribute *a = new_attribute(value, kind);                                                                         \
        int code = CALL(Kind##_set_attr, Type##_in(object), keyval_in(keyval), a);                                                \
        if (code != MPI_SUCCESS)                                                                                                  \
            free(a);                                                                                                              \
        return finish(code);                                                                                                      \
    }                                                                                                                             \
    VISIBLE int MPII_##Kind##_get_attr(int object, int keyval, void *result, int *flag, int kind) {                               \
        void *found;                                                                                                              \
        int code = CALL(Kind##_get_attr, Type##_in(object), keyval_in(as_in_c(keyval)), result ? &found : NULL, flag);            \
        if (code == MPI_SUCCESS && *flag)                                                                                         \
            *(void **)result = attribute_out(keyval, found, kind);                                                                \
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
