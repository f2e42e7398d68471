//go:build cgo && linux

// How a call gets from C into Go.
//
// The usual way is a cgo callback, gompiCall. Entering one costs much more than
// returning from a call that Go made to C. So between MPI_Init and MPI_Finalize the
// process's main thread is pinned: it stays inside one callback, gompiServe, which
// runs on a second stack, the library stack.
//
//   1. gompiServe calls gompi_await_call, which switches to the program's stack.
//   2. The program's next MPI call fills the call slot and switches to the library
//      stack, where gompi_await_call returns to Go.
//   3. Go runs the call, puts the result in the slot, and goes on at step 1.
//
// To the Go runtime, the whole program runs inside gompi_await_call. To a debugger or a
// profiler it is the other way round: the library stack goes on in the program's.
//
// Other threads, calls made from callbacks, programs with a sanitizer, and architectures
// other than amd64 use gompiCall.
#define _GNU_SOURCE
#include "enter.h"
#include "devices.h"
#include "layer.h"
#include "native.h"
#include "tools.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int gompiCall(int function, uintptr_t arguments);
void gompiGrowStack(void), gompiServe(void);

enum thread_state {
    NEW,              // it has not entered Go yet
    UNPINNED,         // in the program's code
    PINNED,           // in the program's code, and its next call switches stacks
    PINNED_FOR_LAYER, // the same, but a layer makes the switch for its calls; see layer.h
    IN_CALLBACK,      // in the program's code, which the library has called
    IN_CALL,
};

// A call that a thread has made.
struct call {
    int function;
    void *return_address;
    void **frame; // a frame record of the library or a layer, while the call lasts
};

// The state of a thread.
struct thread {
    int state;                    // an enum thread_state, which a layer sets too
    enum thread_state after_call; // MPI_Init and MPI_Finalize change it
    struct call call;
    struct context program, library;
    struct gompi_call_slot slot;
    struct link_map **unchecked_link;
    // An error handler runs after Go has returned, so that it may throw or longjmp.
    MPI_Comm_errhandler_function *handler;
    MPI_Comm object;
    int code;
};

static __thread struct thread self __attribute__((tls_model("initial-exec")));
static struct thread *main_thread;
static struct gompi_switching *switching; // null unless a layer makes its own switches

__thread volatile int64_t gompi_arguments[MAX_ARGUMENTS];

struct gompi_call_slot *gompi_call_slot(void) { return &self.slot; }

void gompi_call_handler(uintptr_t function, int64_t object, int code) {
    self.handler = (MPI_Comm_errhandler_function *)function;
    self.object = (MPI_Comm)object;
    self.code = code;
    if (switching && switching->state == &self.state)
        switching->must_finish = true;
}

// Every callback of MPI takes at most six integers or pointers. On Linux, amd64
// and arm64 pass those in the same registers whatever their width.
int gompi_call_back(uintptr_t function, int64_t a, int64_t b, int64_t c, int64_t d, int64_t e, int64_t f) {
    int state = self.state;
    self.state = IN_CALLBACK;
    announce_exit();
    struct gompi_closure *closure = as_closure(function);
    int result = closure ? closure->run(closure, (const int64_t[]){a, b, c, d, e, f})
                         : ((int (*)(int64_t, int64_t, int64_t, int64_t, int64_t, int64_t))function)(a, b, c, d, e, f);
    announce_entry();
    self.state = state;
    return result;
}

bool gompi_is_in_callback(void) { return self.state == IN_CALLBACK; }

struct gompi_call gompi_current_call(void) {
    if (self.state != IN_CALL)
        return (struct gompi_call){0};
    // Most functions jump to gompi_enter. One that calls it has left a frame, and so has a layer.
    void **frame = self.call.frame;
    while (is_in_library((uintptr_t)frame[1]) || gompi_is_in_layer((uintptr_t)frame[1]))
        frame = frame[0];
    return (struct gompi_call){self.call.function, (uintptr_t)frame[1]};
}

const char *gompi_function_name(int function) { return gompi_function_names[function]; }

struct gompi_call gompi_latest_call(void) {
    if (!main_thread)
        return (struct gompi_call){0};
    return (struct gompi_call){main_thread->call.function, (uintptr_t)main_thread->call.return_address};
}

void gompi_forget_pinning(void) { self.state = self.after_call = NEW; }

#ifdef __x86_64__

void gompi_await_call(void) { switch_stack(&self.library, &self.program); }

__attribute__((used)) static void serve(void) {
    gompiServe();
    switch_stack(&self.library, &self.program);
}

// gompi_library_stack is the outermost function on the library stack. Its frame pointer points to
// self.program for good, so that is where a walk of frame records goes on. The escapes tell the
// other unwinders the same: the caller's stack pointer is at 16(%rbp), its address at 8(%rbp), and
// its frame pointer at (%rbp).
void gompi_library_stack(void) __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n"
        ".type gompi_library_stack, @function\n"
        "gompi_library_stack:\n"
        ".cfi_startproc\n"
        ".cfi_escape 0x0f, 3, 0x76, 16, 0x06\n"
        ".cfi_escape 0x10, 16, 2, 0x76, 8\n"
        ".cfi_escape 0x10, 6, 2, 0x76, 0\n"
        "call serve\n"
        "ud2\n"
        ".cfi_endproc\n"
        ".size gompi_library_stack, . - gompi_library_stack\n"
        ".popsection");

// The program's callbacks run on the library stack, so it is as large as a usual main stack.
enum { STACK = 8 << 20, GUARD = 64 << 10 };

static bool can_pin(void) { return !under_sanitizer(); }

// pin starts gompiServe on a new stack. Without memory for one, the thread goes on using gompiCall.
static void pin(void) {
    static char *stack = MAP_FAILED; // It is kept for a process that joins again.
    if (stack == MAP_FAILED)
        stack = mmap(NULL, STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack, GUARD, PROT_NONE) != 0) {
        self.after_call = UNPINNED;
        return;
    }
    valgrind_request(VALGRIND_REGISTER_STACK, (uintptr_t)stack, (uintptr_t)stack + STACK);
    self.library = (struct context){&self.program, (void *)gompi_library_stack, stack + STACK - 4096};
    switch_stack(&self.program, &self.library);
}

// unpin makes gompiServe return.
static __attribute__((noinline)) void unpin(void) {
    self.slot.arguments = 0;
    switch_stack(&self.program, &self.library);
}

#else

void gompi_await_call(void) {}
static bool can_pin(void) { return false; }
static void pin(void) {}
static void unpin(void) {}

#endif

void gompi_cache_world_phase(bool finalized) { __atomic_store_n(finalized ? &gompi_finalized : &gompi_initialized, true, __ATOMIC_RELEASE); }

void gompi_pin_thread(bool pinned) {
    if (syscall(SYS_gettid) != getpid())
        return;
    main_thread = &self;
    self.after_call = !pinned || !can_pin() ? UNPINNED : switching ? PINNED_FOR_LAYER : PINNED;
    if (!switching)
        return;
    switching->program = &self.program, switching->library = &self.library;
    switching->result = &self.slot.result, switching->state = &self.state, switching->idle = PINNED_FOR_LAYER;
    switching->must_finish = true;
}

// adopt_thread gives this thread its goroutine. A signal handler that interrupts a call runs on that
// goroutine's stack, so no signal may come until the stack has grown.
static void adopt_thread(void) {
    int program_errno = errno;
    sigset_t all, mask;
    stack_t signal_stack;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    sigaltstack(NULL, &signal_stack);
    gompi_start_runtime();
    gompiGrowStack();
    // The runtime has no handler to run there, and its signal stack is too small for the program's.
    if (signal_stack.ss_flags & SS_DISABLE)
        sigaltstack(&signal_stack, NULL);
    self.state = self.after_call = UNPINNED;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = program_errno;
}

// set_state orders the change with what a signal handler of this thread sees.
static inline void set_state(enum thread_state state) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    self.state = state;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

// call_unpinned makes a call by a cgo callback.
static __attribute__((noinline)) int call_unpinned(struct call call, const int64_t *arguments) {
    enum runtime_state runtime = gompi_runtime_state();
    if ((runtime != STARTED || self.state == IN_CALL) && gompi_answer_query(call.function, arguments))
        return MPI_SUCCESS;
    if (runtime == LOST_IN_FORK)
        return gompi_refuse(call.function, arguments, "in a process that was forked after its parent had begun to use MPI");
    if (self.state == IN_CALL)
        return gompi_refuse(call.function, arguments, "from a signal handler that has interrupted an MPI call");
    if (self.state == NEW)
        adopt_thread();
    bool nested = self.state == IN_CALLBACK;
    struct call outer = self.call;
    self.call = call;
    set_state(IN_CALL);
    announce_entry();
    check_for_cuda(&self.unchecked_link);
    int code = gompiCall(call.function, (uintptr_t)arguments);
    announce_exit();
    if (nested)
        self.call = outer;
    else if (self.after_call == PINNED || self.after_call == PINNED_FOR_LAYER)
        pin();
    set_state(nested ? IN_CALLBACK : self.after_call);
    deliver_held_signals();
    return code;
}

// A callback's own calls will overwrite gompi_arguments.
static inline void copy_arguments(int64_t *arguments) {
#pragma GCC unroll 16
    for (int i = 0; i < MAX_ARGUMENTS; i++)
        arguments[i] = gompi_arguments[i];
}

// fill_slot comes before the switch to the library stack, and take_result after the switch back.
static inline void fill_slot(struct call call, const int64_t *arguments) {
    self.call = call;
    set_state(IN_CALL);
    self.slot.function = call.function;
    self.slot.arguments = (uintptr_t)arguments;
    check_for_cuda(&self.unchecked_link);
}

static inline int take_result(void) {
    int code = self.slot.result;
    if (__builtin_expect(self.after_call == UNPINNED, 0))
        unpin();
    set_state(self.after_call);
    return code;
}

static inline __attribute__((always_inline)) int call_pinned(struct call call, const int64_t *arguments) {
    fill_slot(call, arguments);
    switch_stack(&self.program, &self.library);
    return take_result();
}

// run_handler runs the error handler that the call has raised, if any, and returns the code for the caller.
static inline int run_handler(int code) {
    MPI_Comm_errhandler_function *handler = self.handler;
    if (!handler)
        return code;
    MPI_Comm object = self.object;
    int raised = self.code;
    self.handler = NULL;
    struct gompi_closure *closure = as_closure((uintptr_t)handler);
    if (closure)
        closure->run(closure, (const int64_t[]){(intptr_t)&object, (intptr_t)&raised});
    else
        handler(&object, &raised);
    return code == MPI_SUCCESS ? code : raised; // As in MPICH, a handler may change what the call returns.
}

static int finish_for_layer(void) {
    switching->must_finish = false;
    return run_handler(take_result());
}

void gompi_let_layer_switch(struct gompi_switching *s) {
    s->finish = finish_for_layer;
    switching = s;
}

static __attribute__((noinline)) int enter_go(int function) {
    int64_t arguments[MAX_ARGUMENTS];
    struct call call = {function, __builtin_return_address(0), __builtin_frame_address(0)};
    copy_arguments(arguments);
    if (__builtin_expect(self.state == PINNED || self.state == PINNED_FOR_LAYER, 1))
        return run_handler(call_pinned(call, arguments));
    return run_handler(call_unpinned(call, arguments));
}

// enter_for_layer leaves the switch to the layer, if that has made the call. It is apart from enter_go, which must save every register.
static __attribute__((noinline)) int enter_for_layer(int function) {
    static int64_t outliving[MAX_ARGUMENTS]; // only one thread is pinned
    const void *caller = __builtin_return_address(0);
    if (caller < switching->start || caller >= switching->end)
        return enter_go(function);
    void **layer_frame = *(void ***)__builtin_frame_address(0);
    copy_arguments(outliving);
    fill_slot((struct call){function, layer_frame[1], layer_frame}, outliving);
    return GOMPI_SWITCH;
}

int gompi_enter(int function) { return __builtin_expect(self.state == PINNED_FOR_LAYER, 0) ? enter_for_layer(function) : enter_go(function); }
