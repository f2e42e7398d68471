// Two ranks exchange long messages in buffers that malloc takes from the system, gives back, and
// gets again at the same addresses. A stale registration would move the bytes of the old pages.
#include <malloc.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 256 << 10, ROUNDS = 4 };

static int rank, serial;

static void fail(const char *how, const char *what) {
    printf("rank %d, %s: %s\n", rank, how, what);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

// exchange sends the first half of a buffer, and receives into the second.
static void exchange(const char *how, unsigned char *buffer) {
    serial += 2;
    memset(buffer, serial + rank, 2 * SIZE);
    MPI_Sendrecv(buffer, SIZE, MPI_BYTE, 1 - rank, 0, buffer + SIZE, SIZE, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = SIZE; i < 2 * SIZE; i += 512)
        if (buffer[i] != serial + 1 - rank)
            fail(how, "a stale byte");
}

static void reuse(const char *how, int trim) {
    uintptr_t last = 0;
    int reused = 0;
    for (int round = 0; round < ROUNDS || (!reused && round < 4 * ROUNDS); round++) {
        unsigned char *buffer = malloc(2 * SIZE);
        exchange(how, buffer);
        reused = (uintptr_t)buffer == last;
        MPI_Allreduce(MPI_IN_PLACE, &reused, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
        last = (uintptr_t)buffer;
        void *above = trim ? malloc(SIZE) : NULL; // it keeps the heap from shrinking
        free(buffer);
        if (trim)
            malloc_trim(0);
        free(above);
    }
    if (!reused)
        fail(how, "no address was used again, so this shows nothing");
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    mallopt(M_MMAP_THRESHOLD, SIZE);
    reuse("munmap", 0);
    unsigned char *buffer = malloc(2 * SIZE);
    for (int round = 0; round < ROUNDS; round++) {
        exchange("mremap", buffer);
        buffer = realloc(realloc(buffer, SIZE), (4 << round) * SIZE);
    }
    exchange("mremap", buffer);
    if (fork() == 0)
        _exit(0);
    exchange("fork", buffer);
    wait(NULL);
    free(buffer);

    mallopt(M_MMAP_MAX, 0);
    reuse("brk", 0);
    reuse("madvise", 1);

    MPI_Finalize();
    if (rank == 0)
        puts("all right");
    return 0;
}
