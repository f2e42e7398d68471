// The other calls of the standard that need more than the conversion of their arguments.
#include "translate.h"

#include <stdio.h>

EXPORT(int, MPI_Get_library_version, char *version, int *resultlen) {
    int code = translated_Get_library_version(version, resultlen);
    if (code == MPI_SUCCESS)
        *resultlen += sprintf(version + *resultlen, ", through libmpi.so.12");
    return code;
}

// MPICH's buffers for the next two names are shorter than ours.

EXPORT(int, MPI_Get_processor_name, char *name, int *resultlen) {
    char whole[MPI_MAX_PROCESSOR_NAME];
    int code = translated_Get_processor_name(name ? whole : NULL, resultlen);
    if (code == MPI_SUCCESS)
        *resultlen = sprintf(name, "%.*s", MPICH_MAX_PROCESSOR_NAME - 1, whole);
    return code;
}

static int store_port(int code, char *port_name, const char *whole) {
    if (code == MPI_SUCCESS && strlen(whole) >= MPICH_MAX_PORT_NAME)
        return raise_error(MPI_ERR_PORT, "the name of a port is too long for MPICH's MPI_MAX_PORT_NAME: %s", whole);
    if (code == MPI_SUCCESS)
        strcpy(port_name, whole);
    return code;
}

EXPORT(int, MPI_Open_port, int info, char *port_name) {
    char whole[MPI_MAX_PORT_NAME];
    return store_port(translated_Open_port(info, port_name ? whole : NULL), port_name, whole);
}

EXPORT(int, MPI_Lookup_name, const char *service_name, int info, char *port_name) {
    char whole[MPI_MAX_PORT_NAME];
    return store_port(translated_Lookup_name(service_name, info, port_name ? whole : NULL), port_name, whole);
}

// Two of MPICH's classes are one of ours, and each must be its own class.
EXPORT(int, MPI_Error_class, int errorcode, int *errorclass) {
    int code = translated_Error_class(errorcode, errorclass);
    if (code == MPI_SUCCESS && errorcode == MPICH_ERR_PROC_ABORTED)
        *errorclass = errorcode;
    return code;
}

// A status that is converted in leaves out the error.
EXPORT(int, MPI_Status_get_error, const struct mpich_status *status, int *error) {
    int code = translated_Status_get_error(status, error);
    if (code == MPI_SUCCESS)
        *error = status->error;
    return code;
}

// Fortran's two kinds of status have the layout of C's.
#define COPY_STATUS(name, translated)                                             \
    EXPORT(int, name, const struct mpich_status *from, struct mpich_status *to) { \
        if (!is_status(from) || !is_status(to))                                   \
            return translated(from, to);                                          \
        *to = *from;                                                              \
        return MPI_SUCCESS;                                                       \
    }
COPY_STATUS(MPI_Status_c2f, translated_Status_c2f)
COPY_STATUS(MPI_Status_f2c, translated_Status_f2c)
COPY_STATUS(MPI_Status_c2f08, translated_Status_c2f08)
COPY_STATUS(MPI_Status_f082c, translated_Status_f082c)
COPY_STATUS(MPI_Status_f2f08, translated_Status_f2f08)
COPY_STATUS(MPI_Status_f082f, translated_Status_f082f)
