// Loads the mock driver only after MPI has run for a while, as the CUDA runtime does.
#include <assert.h>
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

enum { N = 300000 };

int main(int argc, char **argv) {
    int rank, *contents;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    assert(dlopen("libm.so.6", RTLD_NOW));
    MPI_Barrier(MPI_COMM_WORLD);

    int *(*memory)(int **) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "mock_memory");
    int *device = memory(&contents);
    for (int i = 0; i < N; i++)
        contents[i] = i + rank;
    MPI_Allreduce(MPI_IN_PLACE, device, N, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < N; i++)
        assert(contents[i] == 2 * i + 1);

    MPI_Datatype even;
    MPI_Type_vector(N / 2, 1, 2, MPI_INT, &even);
    MPI_Type_commit(&even);
    MPI_Sendrecv(device, 1, even, 1 - rank, 0, device + N, 1, even, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < N; i++)
        assert(contents[N + i] == (i % 2 ? 0 : 2 * i + 1));
    if (rank == 0)
        puts("ok");
    return MPI_Finalize();
}
