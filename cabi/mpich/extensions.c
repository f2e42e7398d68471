// The names that MPICH exports beyond the standard's functions, as far as programs and its bindings for Fortran and C++ import them.
#include "translate.h"

#include <stdarg.h>
#include <stdio.h>

// In MPICH these constants are variables. They have our values, and so need no converting.
VISIBLE int *const unweighted __asm__("MPI_UNWEIGHTED") = MPI_UNWEIGHTED;
VISIBLE int *const weights_empty __asm__("MPI_WEIGHTS_EMPTY") = MPI_WEIGHTS_EMPTY;
VISIBLE const MPI_T_pvar_handle all_handles __asm__("MPI_T_PVAR_ALL_HANDLES") = MPI_T_PVAR_ALL_HANDLES;

// Only the Fortran bindings use these. They know the objects by their addresses.
VISIBLE struct mpich_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
VISIBLE void *f08_status_ignore __asm__("MPI_F08_STATUS_IGNORE") = &MPIR_F08_MPI_STATUS_IGNORE_OBJ;
VISIBLE void *f08_statuses_ignore __asm__("MPI_F08_STATUSES_IGNORE") = &MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
VISIBLE void *f_status_ignore __asm__("MPI_F_STATUS_IGNORE"), *f_statuses_ignore __asm__("MPI_F_STATUSES_IGNORE");
VISIBLE int MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE, MPIR_fortran_false, MPIR_fortran_true = 1;
VISIBLE int *MPIR_C_MPI_UNWEIGHTED = MPI_UNWEIGHTED, *MPIR_C_MPI_WEIGHTS_EMPTY = MPI_WEIGHTS_EMPTY;

bool is_ignored_in_fortran(const void *status) {
    return status == f_status_ignore || status == f_statuses_ignore || status == f08_status_ignore || status == f08_statuses_ignore;
}

int raise_error(int class, const char *format, ...) {
    char cause[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    fprintf(stderr, "gompi: %s\n", cause);
    // As for the library's own errors of no object, the world's handler serves if that of self is fatal.
    MPI_Errhandler handler;
    CALL(Comm_get_errhandler, MPI_COMM_SELF, &handler);
    CALL(Comm_call_errhandler, handler == MPI_ERRORS_ARE_FATAL ? MPI_COMM_WORLD : MPI_COMM_SELF, class);
    CALL(Errhandler_free, &handler);
    return run_handler(class);
}

int unsupported(const char *name) { return raise_error(MPI_ERR_UNSUPPORTED_OPERATION, "%s is an extension of MPICH's that gompi lacks", name); }

// Buffers may be in CUDA's memory, and in no other device's.

EXPORT(int, MPIX_Query_cuda_support, void) { return 1; }
EXPORT(int, MPIX_Query_hip_support, void) { return 0; }
EXPORT(int, MPIX_Query_ze_support, void) { return 0; }

EXPORT(int, MPIX_GPU_query_support, int gpu_type, int *is_supported) {
    if (!is_supported)
        return raise_error(MPI_ERR_ARG, "MPIX_GPU_query_support: is_supported is a null pointer");
    *is_supported = gpu_type == MPICH_GPU_SUPPORT_CUDA;
    return MPI_SUCCESS;
}

EXPORT(int, MPIX_Request_is_complete, int request) {
    int flag = 0;
    finish(CALL(Request_get_status, Request_in(request), &flag, MPI_STATUS_IGNORE));
    return flag;
}

EXPORT(int, MPIX_Comm_test_threadcomm, int comm, int *flag) {
    int code = CALL(Comm_test_inter, Comm_in(comm), flag); // for its checks
    if (code == MPI_SUCCESS)
        *flag = 0;
    return finish(code);
}

// MPICH 4.0 had these names for what MPI 4.1 added.

EXPORT(int, MPIX_Delete_error_class, int errorclass) { return finish(CALL(Remove_error_class, error_in(errorclass))); }
EXPORT(int, MPIX_Delete_error_code, int errorcode) { return finish(CALL(Remove_error_code, error_in(errorcode))); }
EXPORT(int, MPIX_Delete_error_string, int errorcode) { return finish(CALL(Remove_error_string, error_in(errorcode))); }
