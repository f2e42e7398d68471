//go:build cgo && linux

// What happens when the library is loaded: its code is mapped, and the Go runtime
// inside it is made to leave the program's signals as they would be without it.
#include <errno.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

// A rank that shares its core misses each page of code anew after every wait, and a call from C touches
// more of them than one from Go. The Makefile has the code start the file, with constants behind it that
// fill its last huge page. Where the system refuses, the pages stay small.
static void ask_for_huge_pages(void) {
    enum { HUGE_PAGE = 2 << 20 };
    const char *start = (const char *)&__ehdr_start;
    madvise((void *)start, (__etext - start + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE, MADV_COLLAPSE);
}

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGPIPE};
static sigset_t program_mask;
static int program_errno;

static void die_by_default(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

// The priority puts this before the constructor that starts Go.
__attribute__((constructor(101))) static void before_go(void) {
    program_errno = errno;
    ask_for_huge_pages();
    // Go passes a fault in C on to the handler that it found at start-up. With none, it would
    // report the program's crash as its own, since the program seems to run in a call from Go.
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        struct sigaction action;
        if (sigaction(faults[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL) {
            action.sa_handler = die_by_default;
            sigaction(faults[i], &action, NULL);
        }
    }
    // All of Go's threads inherit this mask, and unblock only the signals that Go needs.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &program_mask);
}

// The linker puts this after it.
__attribute__((constructor)) static void after_go(void) {
    pthread_sigmask(SIG_SETMASK, &program_mask, NULL);
    // Under a launcher the stream is a pipe, and the lines that say where a job hangs or crashes would stay in its buffer.
    if (getenv("PMI_RANK"))
        setvbuf(stdout, NULL, _IOLBF, 0);
    errno = program_errno;
}
