// What the library says about itself, the machine and Fortran.
#include "check.h"

#include <time.h>
#include <unistd.h>

// says frees an info object, and tells whether it had the value.
static int says(MPI_Info *info, const char *key, const char *value) {
    char text[256];
    int found;
    MPI_Info_get(*info, key, sizeof text - 1, text, &found);
    MPI_Info_free(info);
    return found && !strcmp(text, value);
}

static void in_phase(int want_finalized) {
    int initialized = -1, finalized = -1;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    CHECK(initialized == 1 && finalized == want_finalized);
}

static void at_exit(void) { in_phase(1); }

static void library(void) {
    char name[MPI_MAX_PROCESSOR_NAME], host[256];
    int major, minor, level, length;
    MPI_Info info;
    in_phase(0);
    atexit(at_exit);
    MPI_Get_version(&major, &minor);
    CHECK(major == 5 && minor == 0);
    MPI_Abi_get_version(&major, &minor);
    CHECK(major == 1 && minor == 0);
    MPI_Query_thread(&level);
    CHECK(level == MPI_THREAD_MULTIPLE);
    MPI_Get_processor_name(name, &length);
    CHECK(length > 0 && length == (int)strlen(name));
    MPI_Abi_get_info(&info);
    CHECK(says(&info, "mpi_count_size", "8"));
    MPI_Get_hw_resource_info(&info);
    CHECK(says(&info, "mpi_shared_memory", "true"));
    gethostname(host, sizeof host);
    MPI_Info_create_env(0, NULL, &info);
    CHECK(says(&info, "host", host));
    CHECK(MPI_Pcontrol(1) == MPI_SUCCESS);
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

// An interval of MPI_Wtime lies between one taken inside it and one taken around it.
static void clocks(void) {
    double outer = seconds(), start = MPI_Wtime(), inner = seconds(), tick = MPI_Wtick();
    MPI_Barrier(WORLD);
    inner = seconds() - inner;
    double elapsed = MPI_Wtime() - start;
    outer = seconds() - outer;
    CHECK(tick > 0 && tick <= 1e-3 && elapsed > inner - 1e-6 && elapsed < outer + 1e-6);
}

static void keys(void) {
    char key[MPI_MAX_INFO_KEY];
    int count;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "first", "1");
    MPI_Info_set(info, "second", "2");
    MPI_Info_get_nkeys(info, &count);
    MPI_Info_get_nthkey(info, 1, key);
    CHECK(count == 2 && !strcmp(key, "second"));
    MPI_Info_free(&info);
}

static void error_string(void) {
    char text[MPI_MAX_ERROR_STRING];
    int class, length;
    MPI_Add_error_class(&class);
    MPI_Add_error_string(class, "mine");
    MPI_Remove_error_string(class);
    MPI_Error_string(class, text, &length);
    CHECK(length == 0 && !text[0]);
}

static void fortran(void) {
    int yes = -1, no = -1, set;
    MPI_Abi_get_fortran_booleans(sizeof(int), &yes, &no, &set);
    CHECK(!set);
    MPI_Abi_set_fortran_booleans(sizeof(int), &(int){1}, &(int){0});
    MPI_Abi_get_fortran_booleans(sizeof(int), &yes, &no, &set);
    CHECK(set && yes == 1 && no == 0);

    MPI_Info info;
    MPI_Abi_get_fortran_info(&info);
    CHECK(info == MPI_INFO_NULL);
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_integer_size", "4");
    MPI_Abi_set_fortran_info(info);
    FAILS(MPI_ERR_ABI, MPI_Abi_set_fortran_info(info));
    MPI_Info_free(&info);
    MPI_Abi_get_fortran_info(&info);
    CHECK(says(&info, "mpi_integer_size", "4"));
}

static void test(void) {
    library();
    clocks();
    keys();
    error_string();
    fortran();
}
