// The other calls of the standard that need more than the conversion of their arguments.
#include "translate.h"

#include <stdio.h>

EXPORT(int, MPI_Get_library_version, char *version, int *resultlen) {
    int code = translated_Get_library_version(version, resultlen);
    if (code == MPI_SUCCESS)
        *resultlen += sprintf(version + *resultlen, ", through libmpi.so.12");
    return code;
}

// MPICH's buffer is shorter than ours. The names of ports and process sets fit either.
EXPORT(int, MPI_Get_processor_name, char *name, int *resultlen) {
    char whole[MPI_MAX_PROCESSOR_NAME];
    int code = translated_Get_processor_name(name ? whole : NULL, resultlen);
    if (code == MPI_SUCCESS)
        *resultlen = sprintf(name, "%.*s", MPICH_MAX_PROCESSOR_NAME - 1, whole);
    return code;
}

// spread_error gives every process the error of a spawn, which starts all or none. Only the root knows how many there are.
static int spread_error(int code, int root, int comm, int programs, const int *maxprocs, int *errcodes) {
    if (code == MPI_SUCCESS || code == MPI_ERR_COMM || !maxprocs || !errcodes || !is_root(comm, root))
        return code;
    for (int p = 0; p < programs; p++) {
        for (int i = 0; i < maxprocs[p]; i++)
            *errcodes++ = code;
    }
    return code;
}

EXPORT(int, MPI_Comm_spawn, const char *command, char **argv, int maxprocs, int info, int root, int comm, int *intercomm, int *errcodes) {
    return spread_error(translated_Comm_spawn(command, argv, maxprocs, info, root, comm, intercomm, errcodes), root, comm, 1, &maxprocs, errcodes);
}

EXPORT(int, MPI_Comm_spawn_multiple, int count, char **commands, char ***argv, const int *maxprocs, const int *info, int root, int comm,
       int *intercomm, int *errcodes) {
    int code = translated_Comm_spawn_multiple(count, commands, argv, maxprocs, info, root, comm, intercomm, errcodes);
    return spread_error(code, root, comm, count, maxprocs, errcodes);
}

// Two of MPICH's classes are one of ours, and each must be its own class.
EXPORT(int, MPI_Error_class, int errorcode, int *errorclass) {
    int code = translated_Error_class(errorcode, errorclass);
    if (code == MPI_SUCCESS && errorcode == MPICH_ERR_PROC_ABORTED)
        *errorclass = errorcode;
    return code;
}

void store_status_fields(struct mpich_status *to, const struct status *from) {
    if (from->source != UNWRITTEN)
        to->source = rank_out(from->source);
    if (from->tag != UNWRITTEN)
        to->tag = tag_out(from->tag);
    if (from->bytes != UNWRITTEN) {
        to->count_low = (unsigned)from->bytes;
        to->count_high_and_cancelled = (unsigned)(from->bytes >> 32) << 1 | (to->count_high_and_cancelled & 1);
    }
    if (from->cancelled != UNWRITTEN)
        to->count_high_and_cancelled = (to->count_high_and_cancelled & ~1u) | from->cancelled;
}

// A status that is converted in leaves out the error.
EXPORT(int, MPI_Status_get_error, const struct mpich_status *status, int *error) {
    int code = translated_Status_get_error(status, error);
    if (code == MPI_SUCCESS)
        *error = status->error;
    return code;
}

static bool can_copy(const void *status) { return is_status(status) && !is_ignored_in_fortran(status); }

// Fortran's two kinds of status have the layout of C's. The library raises the error for one that is ignored.
#define COPY_STATUS(name, translated)                                             \
    EXPORT(int, name, const struct mpich_status *from, struct mpich_status *to) { \
        if (!can_copy(from) || !can_copy(to))                                     \
            return translated(NULL, NULL);                                        \
        *to = *from;                                                              \
        return MPI_SUCCESS;                                                       \
    }
COPY_STATUS(MPI_Status_c2f, translated_Status_c2f)
COPY_STATUS(MPI_Status_f2c, translated_Status_f2c)
COPY_STATUS(MPI_Status_c2f08, translated_Status_c2f08)
COPY_STATUS(MPI_Status_f082c, translated_Status_f082c)
COPY_STATUS(MPI_Status_f2f08, translated_Status_f2f08)
COPY_STATUS(MPI_Status_f082f, translated_Status_f082f)
