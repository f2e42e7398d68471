//go:build cgo && linux

// A bad pointer that the program has given to MPI faults in the library. The handler here says which
// call it was, and then lets the signal do what it would have done: run the program's earlier handler,
// or end the process with a core file. Of other faults it says nothing.
#define _GNU_SOURCE
#include "enter.h"
#include "symbols.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

static struct sigaction earlier_segv, earlier_bus;

static uintptr_t pc_of(const ucontext_t *context) {
#ifdef __x86_64__
    return context->uc_mcontext.gregs[REG_RIP];
#else
    return context->uc_mcontext.pc;
#endif
}

// A walk looks for the library among the innermost frames of a fault, and then for its caller.
struct walk {
    uintptr_t fault, outermost, caller; // outermost is the last address in the library
    int depth;                          // 1 at the fault
};

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *argument) {
    struct walk *w = argument;
    uintptr_t pc = _Unwind_GetIP(frame);
    if (w->depth == 0 && pc != w->fault)
        return _URC_NO_REASON;
    w->depth++;
    if (is_in_library(pc)) {
        w->outermost = w->depth == 1 ? pc : pc - 1;
        return _URC_NO_REASON;
    }
    if (gompi_is_in_layer(pc))
        return _URC_NO_REASON;
    w->caller = pc;
    return w->depth == 1 ? _URC_NO_REASON : _URC_END_OF_STACK; // The first may be memcpy.
}

static void report(const siginfo_t *info, uintptr_t pc, const char *when, const char *call, uintptr_t caller, const char *hint) {
    static bool begun, finished;
    static struct gompi_symbol by, in; // The signal stack may be small.
    if (__atomic_exchange_n(&begun, true, __ATOMIC_RELAXED)) {
        // Another thread may have met the same buffer, and be writing its report. Once that is done
        // nothing may wait, since a handler that repairs faults, as a page tracker does, can get many.
        if (!__atomic_load_n(&finished, __ATOMIC_RELAXED))
            sleep(1);
        return;
    }
    char address[32] = "an invalid address";
    if (info->si_code != SI_KERNEL)
        snprintf(address, sizeof address, "address %#lx", (unsigned long)info->si_addr);
    gompi_find_symbol(pc, &in);
    gompi_find_symbol(caller - 1, &by);
    const char *kind = info->si_signo == SIGBUS ? "bus error" : "segmentation fault";
    const char *accessor = in.function[0] ? in.function : in.object;
    if (caller)
        gompi_print("%s at %s %s %s,\n  called from %s (%s+%#lx).\n  %s\n  The access was in %s.", kind, address, when, call,
                    by.function[0] ? by.function : "an unknown function", by.object, (unsigned long)by.address, hint, accessor);
    else
        gompi_print("%s at %s in the background.\n  %s\n  The access was in %s.", kind, address, hint, accessor);
    __atomic_store_n(&finished, true, __ATOMIC_RELAXED);
}

static void explain(const siginfo_t *info, uintptr_t pc, bool is_fatal) {
    static const char arguments[] = "Check its pointers, counts and datatypes, and the buffers of pending operations.";
    struct gompi_call call = gompi_current_call();
    if (call.caller && is_in_library(pc)) {
        report(info, pc, "in", gompi_function_names[call.function], call.caller, arguments);
    } else if (gompi_is_library_thread() && is_in_library(pc) && !gompi_is_in_callback()) {
        call = gompi_latest_call();
        report(info, pc, "in the background, during or after", gompi_function_names[call.function], call.caller,
               "Check the buffers of pending operations, and the memory of windows.");
    } else if (is_in_library(pc) || (is_fatal && !gompi_is_in_callback())) { // It may be a call that C answers.
        static struct gompi_symbol entry;
        struct walk w = {.fault = pc};
        _Unwind_Backtrace(visit, &w);
        if (!w.outermost)
            return;
        gompi_find_symbol(w.outermost, &entry);
        const char *name = strstr(entry.function, "MPI");
        if (name || is_in_library(pc))
            report(info, pc, "in", name ? name : "an MPI call", w.caller, arguments);
    }
}

static void on_fault(int number, siginfo_t *info, void *context) {
    struct sigaction *earlier = number == SIGBUS ? &earlier_bus : &earlier_segv;
    bool is_sent = info->si_code <= 0;
    bool is_handled = earlier->sa_handler != SIG_DFL && earlier->sa_handler != SIG_IGN;
    if (!is_sent)
        explain(info, pc_of(context), !is_handled);
    if (!is_handled || earlier->sa_flags & SA_RESETHAND) {
        // On return the fault happens again, so a core file shows it where it was.
        sigaction(number, earlier, NULL);
        if (is_sent)
            raise(number);
    } else if (earlier->sa_flags & SA_SIGINFO) {
        earlier->sa_sigaction(number, info, context);
    } else {
        earlier->sa_handler(number);
    }
}

static void watch(int number, struct sigaction *earlier) {
    sigaction(number, NULL, earlier);
    struct sigaction action = *earlier;
    action.sa_sigaction = on_fault;
    action.sa_flags = (earlier->sa_flags & ~SA_RESETHAND) | SA_SIGINFO | SA_ONSTACK; // The library's goroutines have small stacks.
    sigaction(number, &action, NULL);
}

void gompi_watch_faults(void) {
    watch(SIGSEGV, &earlier_segv);
    watch(SIGBUS, &earlier_bus);
}
