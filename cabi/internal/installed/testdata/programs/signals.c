// The program's signals work as they would without the Go runtime.
#include "check.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

// If one of the library's threads took the signal, the process would die.
static void waited_for(void) {
    sigset_t set;
    int got;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGUSR1);
    MPI_Barrier(WORLD);
    CHECK(sigwait(&set, &got) == 0 && got == SIGUSR1);
}

static volatile sig_atomic_t ticks;

static void tick(int number) {
    volatile char deep[48 << 10];
    for (size_t i = 0; i < sizeof deep; i += 8)
        deep[i] = -1;
    ticks++;
}

// The handler lacks SA_ONSTACK, so it runs on whatever stack the call is using.
static void handled_during_calls(void) {
    struct sigaction action = {.sa_handler = tick, .sa_flags = SA_RESTART};
#ifndef __x86_64__
    action.sa_flags |= SA_ONSTACK, action.sa_handler = SIG_IGN, ticks = 100;
#endif
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (int least = 0; least < 100;) {
        static char data[1 << 16]; // The copies that this makes keep the collector busy.
        MPI_Sendrecv_replace(data, sizeof data, MPI_CHAR, right, 0, left, 0, WORLD, MPI_STATUS_IGNORE);
        least = ticks;
        MPI_Allreduce(MPI_IN_PLACE, &least, 1, MPI_INT, MPI_MIN, WORLD);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){{0}}, NULL);
}

static void ask(int number) {
    static int initialized, finalized;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    ticks += initialized && !finalized;
}

// The calls are short, so that many signals come while one is passing its arguments.
static void queries_in_handler(void) {
#ifdef __x86_64__
    ticks = 0;
    signal(SIGALRM, ask);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (ticks < 500) {
        int relation;
        CHECK(MPI_Comm_compare(WORLD, WORLD, &relation) == MPI_SUCCESS && relation == MPI_IDENT);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){{0}}, NULL);
#endif
}

static void test(void) {
    waited_for();
    handled_during_calls();
    queries_in_handler();
}
