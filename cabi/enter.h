// What the files that connect a C process to the Go runtime share.
#ifndef GOMPI_ENTER_H
#define GOMPI_ENTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

// An MPI call, and the return address in the code that made it. That is 0 if there is no call.
struct gompi_call {
    int function;
    uintptr_t caller;
};

// The names of the functions, by number. The generator writes them.
extern const char *const gompi_function_names[];
const char *gompi_function_name(int function); // for Go

// enter.c

// gompi_current_call returns the call that this thread is in, not counting one whose callback it runs.
struct gompi_call gompi_current_call(void);
// gompi_latest_call returns the latest call of the thread that called MPI_Init, if that is the process's first.
struct gompi_call gompi_latest_call(void);
// gompi_is_in_callback reports whether this thread runs one of the program's callbacks.
bool gompi_is_in_callback(void);
// gompi_forget_pinning is for the child of a fork, which has no runtime to switch to.
void gompi_forget_pinning(void);

// startup.c

enum runtime_state { NOT_STARTED, STARTED, LOST_IN_FORK };
enum runtime_state gompi_runtime_state(void);
// gompi_start_runtime starts the Go runtime, once. If it cannot, it ends the process. All signals must be blocked.
void gompi_start_runtime(void);
// gompi_print writes "gompi: " and a line to standard error, without stdio. gompi_die then ends the process.
__attribute__((format(printf, 1, 2))) void gompi_print(const char *format, ...);
__attribute__((noreturn, format(printf, 2, 3))) void gompi_die(int code, const char *format, ...);

// threads.c

// gompi_start_spawner starts the thread that creates the runtime's. It returns 0 or an error number.
int gompi_start_spawner(void);
// gompi_is_library_thread reports whether this is one of the runtime's threads.
bool gompi_is_library_thread(void);

// layer.c

// gompi_is_in_layer reports whether an instruction belongs to a layer. See layer.h.
bool gompi_is_in_layer(uintptr_t pc);

// fault.c

void gompi_watch_faults(void);

// without_go.c

// gompi_answer_query answers a query that needs no runtime, and reports whether the call is one.
bool gompi_answer_query(int function, const int64_t *arguments);
// gompi_library_version writes the text of MPI_Get_library_version, and returns its length.
int gompi_library_version(char *version);
// gompi_refuse ends a call that cannot reach the runtime because of where it is made, and returns its error code.
int gompi_refuse(int function, const int64_t *arguments, const char *where);
// What MPI_Initialized and MPI_Finalized give.
extern bool gompi_initialized, gompi_finalized;

// The linker defines these around the library.
extern const char __ehdr_start[], __etext[];

static inline bool is_in_library(uintptr_t pc) { return pc >= (uintptr_t)__ehdr_start && pc < (uintptr_t)__etext; }

#pragma GCC visibility pop
#endif
