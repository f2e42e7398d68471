//go:build cgo && linux

// What becomes of a call that cannot enter Go: in the child of a fork, which lacks the runtime's
// threads, and in a signal handler that has interrupted another call. The queries here also leave the
// runtime unstarted, so a program may make them and still fork before MPI_Init.
#define _GNU_SOURCE
#include "enter.h"
#include "native.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool gompi_initialized, gompi_finalized;

// The runtime's version, and the text that debug.ReadBuildInfo parses. See cabi/internal/link.
extern const struct go_string {
    const char *text;
    size_t length;
} gompi_go_version __attribute__((weak)), gompi_go_modules __attribute__((weak));

int gompi_library_version(char *version) {
    char release[128] = "(devel)";
    const char *module = memmem(gompi_go_modules.text, gompi_go_modules.length, "\nmod\t", 5);
    if (module)
        sscanf(module, " mod %*s %127s", release);
    return snprintf(version, MPI_MAX_LIBRARY_VERSION_STRING, "gompi %s, MPI %d.%d, ABI %d.%d, %.*s", release, MPI_VERSION, MPI_SUBVERSION,
                    MPI_ABI_VERSION, MPI_ABI_SUBVERSION, (int)gompi_go_version.length, gompi_go_version.text);
}

bool gompi_answer_query(int function, const int64_t *arguments) {
    bool of_mpi = strcmp(gompi_function_names[function], "MPI_Get_version") == 0;
    if ((!of_mpi && strcmp(gompi_function_names[function], "MPI_Abi_get_version") != 0) || !arguments[0] || !arguments[1])
        return false;
    *(int *)arguments[0] = of_mpi ? MPI_VERSION : MPI_ABI_VERSION;
    *(int *)arguments[1] = of_mpi ? MPI_SUBVERSION : MPI_ABI_SUBVERSION;
    return true;
}

int gompi_refuse(int function, const int64_t *arguments, const char *where) {
    static bool explained;
    const char *name = gompi_function_names[function];
    if (strcmp(name, "MPI_Abort") == 0) { // The launcher ends the job when a rank exits.
        if (gompi_runtime_state() == STARTED)
            gompi_flush_streams();
        gompi_die((int)arguments[1], "MPI_Abort with code %d, %s", (int)arguments[1], where);
    }
    if (!__atomic_exchange_n(&explained, true, __ATOMIC_RELAXED))
        gompi_print("%s failed: it cannot be called %s", name, where);
    return MPI_ERR_OTHER;
}
