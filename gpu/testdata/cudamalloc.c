// A program written for any CUDA-aware MPI. It starts CUDA only after MPI, and
// frees memory without telling the library.
#include <cuda_runtime.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                 \
  do {                                                                   \
    if (!(condition)) {                                                  \
      fprintf(stderr, "line %d: %s is false\n", __LINE__, #condition);   \
      MPI_Abort(MPI_COMM_WORLD, 1);                                      \
    }                                                                    \
  } while (0)

enum { N = 1 << 20, BYTES = N * sizeof(int) };
enum { PLAIN, MANAGED, POOLED };

static int host[N];

static int *filled(int kind, int first) {
  void *p;
  if (kind == PLAIN) CHECK(!cudaMalloc(&p, BYTES));
  if (kind == MANAGED) CHECK(!cudaMallocManaged(&p, BYTES, cudaMemAttachGlobal));
  if (kind == POOLED) CHECK(!cudaMallocAsync(&p, BYTES, 0));
  for (int i = 0; i < N; i++) host[i] = first + i;
  CHECK(!cudaMemcpy(p, host, BYTES, cudaMemcpyDefault));
  return p;
}

static void fetch(const int *p) { CHECK(!cudaMemcpy(host, p, BYTES, cudaMemcpyDefault)); }

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int next = (rank + 1) % size, previous = (rank + size - 1) % size;
  MPI_Datatype thirds;
  MPI_Type_vector(N / 3, 1, 3, MPI_INT, &thirds);
  MPI_Type_commit(&thirds);

  const int kinds[] = {PLAIN, PLAIN, PLAIN, MANAGED, POOLED};
  for (int round = 0; round < 5; round++) {
    int *send = filled(kinds[round], rank + round), *recv = filled(kinds[round], -N);

    MPI_Sendrecv(send, 1, thirds, next, 0, recv, 1, thirds, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    fetch(recv);
    for (int i = 0; i < N; i++) CHECK(host[i] == i + (i % 3 == 0 && i / 3 < N / 3 ? previous + round : -N));

    MPI_Sendrecv(send + 1, N - 1, MPI_INT, next, 0, recv + 1, N - 1, MPI_INT, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    fetch(recv);
    for (int i = 0; i < N; i++) CHECK(host[i] == previous + round + i);

    MPI_Allreduce(send, recv, N, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    fetch(recv);
    for (int i = 0; i < N; i++) CHECK(host[i] == size * (round + i) + size * (size - 1) / 2);

    MPI_Reduce_scatter_block(MPI_IN_PLACE, send, N / size, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    fetch(send);
    for (int i = 0; i < N / size; i++) CHECK(host[i] == size - 1 + round + rank * (N / size) + i);

    CHECK(!cudaFree(send) && !cudaFree(recv));
  }
  MPI_Type_free(&thirds);
  if (rank == 0) puts("passed");
  return MPI_Finalize();
}
