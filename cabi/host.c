//go:build cgo && linux

#define _GNU_SOURCE
#include "native.h"
#include "tools.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

uintptr_t gompi_allocate(size_t size, size_t alignment) {
    void *memory;
    int error = posix_memalign(&memory, alignment, size ? size : 1);
    announce_entry(); // Another thread may free it.
    return error ? 0 : (uintptr_t)memory;
}

void gompi_free(uintptr_t memory) {
    announce_exit();
    free((void *)memory);
}

// fflush(NULL) would wait for the lock of a stream that another thread is blocked reading.
void gompi_flush_streams(void) {
    fflush(stdout);
    fflush(stderr);
    if (ftrylockfile(stdin) == 0) {
        fflush(NULL);
        funlockfile(stdin);
    }
}

// This is gfortran's FLUSH, which takes null for all units but those of NEWUNIT=.
// It is null itself unless the program has Fortran's library.
void _gfortran_flush_i4(int *unit) __attribute__((weak));

static void *flush_units(void *unused) {
    _gfortran_flush_i4(NULL);
    return unused;
}

// A unit is locked during a statement on it, and that may be the one that has called MPI. So another thread waits for the locks.
void gompi_flush_units(void) {
    enum { PATIENCE_SECONDS = 2 };
    pthread_t thread;
    if (!_gfortran_flush_i4 || pthread_create(&thread, NULL, flush_units, NULL) != 0)
        return;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0)
        pthread_detach(thread);
}

uintptr_t gompi_thread(void) { return (uintptr_t)pthread_self(); }

uint8_t gompi_scalar_sizes[256];
struct cached_comm gompi_comm_cache[COMM_CACHE_SIZE];

void gompi_cache_comm(int64_t comm, int rank, int size) {
    struct cached_comm *p = cache_entry((MPI_Comm)comm);
    if (size != 0 && p->comm == 0) {
        p->rank = rank;
        p->size = size;
        __atomic_store_n(&p->comm, (MPI_Comm)comm, __ATOMIC_RELEASE);
    } else if (size == 0 && p->comm == (MPI_Comm)comm) {
        __atomic_store_n(&p->comm, 0, __ATOMIC_RELEASE);
    }
}
