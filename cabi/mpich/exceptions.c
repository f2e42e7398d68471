// MPI::ERRORS_THROW_EXCEPTIONS. MPICH's C++ bindings throw by themselves, if a call returns an error and they find this
// on the object. So here it stands for a handler that does nothing, one for each kind of object.
#include "translate.h"

enum { ERRORS_THROW_EXCEPTIONS = 0x54000002 };

static void do_nothing(void) {}

// Threads that race to make the handler agree on the first one's. It is kept for good.
#define THROWING(Kind, Object, set, get)                                                                            \
    static MPI_Errhandler throws_on_##Kind;                                                                         \
    EXPORT(int, set, Object object, int errhandler) {                                                               \
        MPI_Errhandler ours = Errhandler_in(errhandler), none = NULL;                                               \
        if (errhandler == ERRORS_THROW_EXCEPTIONS) {                                                                \
            if (!__atomic_load_n(&throws_on_##Kind, __ATOMIC_ACQUIRE) &&                                            \
                CALL(Kind##_create_errhandler, (void *)do_nothing, &ours) == MPI_SUCCESS)                           \
                __atomic_compare_exchange_n(&throws_on_##Kind, &none, ours, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
            ours = __atomic_load_n(&throws_on_##Kind, __ATOMIC_ACQUIRE);                                            \
        }                                                                                                           \
        return finish(CALL(Kind##_set_errhandler, Kind##_in(object), ours));                                        \
    }                                                                                                               \
    EXPORT(int, get, Object object, int *errhandler) {                                                              \
        OUT(MPI_Errhandler, Errhandler, errhandler);                                                                \
        int code = CALL(Kind##_get_errhandler, Kind##_in(object), errhandler_);                                     \
        STORE(Errhandler, errhandler);                                                                              \
        if (errhandler_value == __atomic_load_n(&throws_on_##Kind, __ATOMIC_ACQUIRE)) {                             \
            CALL(Errhandler_free, errhandler_);                                                                     \
            *errhandler = ERRORS_THROW_EXCEPTIONS;                                                                  \
        }                                                                                                           \
        return finish(code);                                                                                        \
    }

THROWING(Comm, int, MPI_Comm_set_errhandler, MPI_Comm_get_errhandler)
THROWING(File, intptr_t, MPI_File_set_errhandler, MPI_File_get_errhandler)
THROWING(Win, int, MPI_Win_set_errhandler, MPI_Win_get_errhandler)

EXPORT(int, MPI_Errhandler_free, int *errhandler) {
    if (errhandler && *errhandler == ERRORS_THROW_EXCEPTIONS)
        *errhandler = MPICH_ERRORS_RETURN;
    return translated_Errhandler_free(errhandler);
}
