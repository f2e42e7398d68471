// The loading of libmpi_abi. It has the same names as this library, so it must stay out of the process's scope of symbols.
// It is loaded at the first call, since under gompirun --replace-mpi this library is also in every shell and tool that a rank runs.
#define _GNU_SOURCE
#include "translate.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

struct functions functions;
bool is_loaded;

// The linker defines these around this library's code.
extern const char __ehdr_start[] __attribute__((visibility("hidden"))), __etext[] __attribute__((visibility("hidden")));

static __attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...) {
    char cause[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    fflush(stdout);
    dprintf(STDERR_FILENO, "gompi: %s\n", cause);
    _exit(MPICH_ERR_OTHER);
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory)
        die("no memory for %zu elements of %zu bytes, to translate a call from MPICH's ABI", count, size);
    return memory;
}

// path_with returns the path of the loaded library that has this soname and this symbol, or null.
static const char *path_with(const char *soname, const char *symbol) {
    void *library = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
    Dl_info found;
    return library && dladdr(dlsym(library, symbol), &found) ? found.dli_fname : NULL;
}

// refuse_other_abis ends a process in which the calls of code for another ABI would come here.
static void refuse_other_abis(void) {
    static const char *const open_mpi[] = {"libmpi.so.40", "libmpi.so.20"};
    const char *path;
    for (size_t i = 0; i < sizeof open_mpi / sizeof *open_mpi; i++) {
        if ((path = path_with(open_mpi[i], "ompi_mpi_comm_world")))
            die("%s has loaded Open MPI (%s). --replace-mpi replaces only MPICH's ABI: install the program's build for MPICH, or build it with gompicc",
                program_invocation_short_name, path);
    }
    if ((path = path_with("libmpi_abi.so.1", "MPI_Init")))
        die("%s has loaded %s, for the standard ABI, but calls the library for MPICH's. If it is built for the standard ABI, leave out --replace-mpi",
            program_invocation_short_name, path);
}

static void load_once(void) {
    int program_errno = errno;
    char folder[PATH_MAX], path[PATH_MAX + 32];
    Dl_info info;
    void *self;
    refuse_other_abis();
    if (!dladdr1(&functions, &info, &self, RTLD_DL_LINKMAP) || dlinfo(self, RTLD_DI_ORIGIN, folder) != 0)
        die("the library for MPICH's ABI cannot find its own folder");
    snprintf(path, sizeof path, "%s/../../libmpi_abi.so.1", folder);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        die("%s", dlerror());
    void **entries = (void **)&functions;
    for (size_t i = 0; i < sizeof functions / sizeof *entries; i++) {
        if (!(entries[i] = dlsym(library, function_names[i])))
            die("%s lacks %s: it is from another release of gompi than %s", path, function_names[i], info.dli_fname);
    }
    __typeof__(gompi_add_layer) *add_layer = dlsym(library, "gompi_add_layer");
    if (!add_layer)
        die("%s is not gompi's, or is from another release than %s", path, info.dli_fname);
    add_layer(__ehdr_start, __etext);
    __atomic_store_n(&is_loaded, true, __ATOMIC_RELEASE);
    errno = program_errno;
}

void load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
}
