// The loading of libmpi_abi. It has the same names as this library, so it must stay out of the process's scope of symbols.
// It is loaded at the first call, since under gompirun --replace-mpi this library is also in every shell and tool that a rank runs.
#define _GNU_SOURCE
#include "translate.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

struct functions functions;
bool is_loaded;

// The linker defines these around this library's code.
extern const char __ehdr_start[] __attribute__((visibility("hidden"))), __etext[] __attribute__((visibility("hidden")));

struct gompi_switching switching = {__ehdr_start, __etext};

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

// find_library ends the iteration at the first library whose file has the name that is sought, perhaps with more of a version.
static int find_library(struct dl_phdr_info *object, size_t size, void *argument) {
    const char **sought = argument, *slash = strrchr(object->dlpi_name, '/');
    if (!slash || strncmp(slash + 1, *sought, strlen(*sought)) != 0)
        return 0;
    *sought = object->dlpi_name;
    return 1;
}

// loaded returns the path of a library, or null if the process lacks it.
static const char *loaded(const char *name) { return dl_iterate_phdr(find_library, &name) ? name : NULL; }

// refuse_open_mpi runs at the start, for a program that a script or another command has started, and again at
// the first call. That may come from a module for Open MPI, which has found this library's functions first.
__attribute__((constructor)) static void refuse_open_mpi(void) {
    const char *path = loaded("libmpi.so.40") ?: loaded("libmpi.so.20");
    if (path)
        die("%s has loaded Open MPI (%s), and --replace-mpi replaces only MPICH: install the program's build for MPICH, or build it with gompicc",
            program_invocation_short_name, path);
}

// refuse_standard_abi is for a module whose calls would come here too.
static void refuse_standard_abi(void) {
    const char *path = loaded("libmpi_abi.so.1");
    if (path)
        die("%s has loaded %s, for the standard ABI, but calls the library for MPICH's: if it is built for the standard ABI, leave out --replace-mpi",
            program_invocation_short_name, path);
}

static void load_once(void) {
    int program_errno = errno;
    char folder[PATH_MAX], path[PATH_MAX + 32];
    Dl_info info;
    void *self;
    refuse_open_mpi();
    refuse_standard_abi();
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
    __typeof__(gompi_let_layer_switch) *let_switch = dlsym(library, "gompi_let_layer_switch");
    if (!add_layer || !let_switch)
        die("%s is not gompi's, or is from another release than %s", path, info.dli_fname);
    add_layer(__ehdr_start, __etext);
    let_switch(&switching);
    __atomic_store_n(&is_loaded, true, __ATOMIC_RELEASE);
    errno = program_errno;
}

void load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
}
