// The procedures whose arguments in Fortran follow no rule, and those that C does not have.
#include "bindings.h"

#include <pthread.h>

// The arguments of a spawn mean something only at its root. Elsewhere they may be any memory.
static bool is_root(int root, int comm) {
    int rank;
    return HANDLE(Comm, comm) != MPI_COMM_NULL && PMPI_Comm_rank(HANDLE(Comm, comm), &rank) == MPI_SUCCESS && rank == root;
}

// c_argv converts strings that lie so many bytes apart, up to the first blank one.
static char **c_argv(struct scratch *s, const char *first, size_t length, size_t step) {
    size_t count = 0;
    while (*c_word(s, first + count * step, length))
        count++;
    char **argv = scratch_alloc(s, (count + 1) * sizeof *argv);
    for (size_t i = 0; i < count; i++)
        argv[i] = c_word(s, first + i * step, length);
    argv[count] = NULL;
    return argv;
}

static int *c_errcodes(int *errcodes) { return errcodes == &gompi_markers_.errcodes_ignore ? MPI_ERRCODES_IGNORE : errcodes; }

static bool has_arguments(const char *argv) { return argv != &gompi_markers_.argv_null && argv != &gompi_markers_.argvs_null; }

int fortran_Comm_spawn(char *command, char *argv, int *maxprocs, int *info, int *root, int *comm, int *intercomm, int *errcodes,
                       size_t command_length, size_t argv_length) {
    SCRATCH(s);
    bool leads = is_root(*root, *comm);
    char **arguments = leads && has_arguments(argv) ? c_argv(&s, argv, argv_length, argv_length) : MPI_ARGV_NULL;
    MPI_Comm made = MPI_COMM_NULL;
    int code = MPI_Comm_spawn(leads ? c_word(&s, command, command_length) : "", arguments, *maxprocs, HANDLE(Info, *info), *root,
                              HANDLE(Comm, *comm), &made, c_errcodes(errcodes));
    *intercomm = INTEGER(made);
    scratch_free(&s);
    return code;
}

int fortran_Comm_spawn_multiple(int *count, char *commands, char *argvs, int *maxprocs, int *infos, int *root, int *comm, int *intercomm,
                                int *errcodes, size_t command_length, size_t argv_length) {
    SCRATCH(s);
    size_t n = is_root(*root, *comm) && *count > 0 ? *count : 0;
    char **programs = scratch_alloc(&s, n * sizeof *programs);
    char ***arguments = has_arguments(argvs) ? scratch_alloc(&s, n * sizeof *arguments) : MPI_ARGVS_NULL;
    for (size_t i = 0; i < n; i++) {
        programs[i] = c_word(&s, commands + i * command_length, command_length);
        if (arguments) // Those of command i are row i, and Fortran stores by columns.
            arguments[i] = c_argv(&s, argvs + i * argv_length, argv_length, n * argv_length);
    }
    MPI_Comm made = MPI_COMM_NULL;
    int code = MPI_Comm_spawn_multiple(*count, programs, arguments, maxprocs, widen(&s, infos, n), *root, HANDLE(Comm, *comm), &made, c_errcodes(errcodes));
    *intercomm = INTEGER(made);
    scratch_free(&s);
    return code;
}

// The lengths of these two calls count a null byte in C. A length of 0 asks only for the length.
static int with_null(int length) { return length <= 0 ? length : (length < MPI_MAX_INFO_VAL ? length : MPI_MAX_INFO_VAL) + 1; }

int fortran_Info_get_string(int *info, char *key, int *buflen, char *value, int *flag, size_t key_length, size_t value_length) {
    SCRATCH(s);
    char *room = string_room(&s);
    int length = with_null(*buflen);
    int code = MPI_Info_get_string(HANDLE(Info, *info), c_word(&s, key, key_length), &length, room, flag);
    if (code == MPI_SUCCESS && *flag)
        *buflen = length - 1;
    put_string(value, value_length, room);
    scratch_free(&s);
    return code;
}

int fortran_Session_get_nth_pset(int *session, int *info, int *n, int *pset_len, char *name, size_t name_length) {
    SCRATCH(s);
    char *room = string_room(&s);
    int length = with_null(*pset_len);
    int code = MPI_Session_get_nth_pset(HANDLE(Session, *session), HANDLE(Info, *info), *n, &length, room);
    if (code == MPI_SUCCESS)
        *pset_len = length - 1;
    put_string(name, name_length, room);
    scratch_free(&s);
    return code;
}

void pmpi_sizeof_f08ts_(const struct descriptor *x, int *size, int *ierror) {
    *size = x->element_bytes;
    set_ierror(ierror, MPI_SUCCESS);
}
ALIAS(mpi_sizeof_f08ts_, pmpi_sizeof_f08ts_);

// That the compiler cannot see into this call is all that it does.
void pmpi_f_sync_reg_(void *buffer) {}
ALIAS(mpi_f_sync_reg_, pmpi_f_sync_reg_);
ALIAS(mpi_f_sync_reg_f08ts_, pmpi_f_sync_reg_);
ALIAS(pmpi_f_sync_reg_f08ts_, pmpi_f_sync_reg_);

static void declare_types(void) {
    static const char *const properties[][2] = {
        {"mpi_logical_size", "4"},           {"mpi_integer_size", "4"},           {"mpi_real_size", "4"},
        {"mpi_double_precision_size", "8"},  {"mpi_logical1_supported", "true"},  {"mpi_logical2_supported", "true"},
        {"mpi_logical4_supported", "true"},  {"mpi_logical8_supported", "true"},  {"mpi_logical16_supported", "true"},
        {"mpi_integer1_supported", "true"},  {"mpi_integer2_supported", "true"},  {"mpi_integer4_supported", "true"},
        {"mpi_integer8_supported", "true"},  {"mpi_integer16_supported", "true"}, {"mpi_real2_supported", "false"},
        {"mpi_real4_supported", "true"},     {"mpi_real8_supported", "true"},     {"mpi_real16_supported", "true"},
        {"mpi_complex4_supported", "false"}, {"mpi_complex8_supported", "true"},  {"mpi_complex16_supported", "true"},
        {"mpi_complex32_supported", "true"}, {"mpi_double_complex_supported", "true"},
    };
    // Other bindings in the process may have been first, and a second declaration is an error.
    MPI_Info info = MPI_INFO_NULL;
    if (PMPI_Abi_get_fortran_info(&info) != MPI_SUCCESS)
        return;
    if (info == MPI_INFO_NULL) {
        PMPI_Info_create(&info);
        for (size_t i = 0; i < sizeof properties / sizeof *properties; i++)
            PMPI_Info_set(info, properties[i][0], properties[i][1]);
        PMPI_Abi_set_fortran_info(info);
    }
    PMPI_Info_free(&info);
    for (int size = 1, is_set; size <= 16; size *= 2) {
        char yes[16] = {1}, no[16] = {0};
        if (PMPI_Abi_get_fortran_booleans(size, yes, no, &is_set) == MPI_SUCCESS && !is_set)
            PMPI_Abi_set_fortran_booleans(size, yes, no);
    }
}

void declare_compiler(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, declare_types);
}
