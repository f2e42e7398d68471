// Uses MPICH's _enqueue calls on a CUDA stream, with no wait on the host between them.
#include <assert.h>
#include <cuda_runtime.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { N = 1 << 20 };

// freed_memory_returns checks that an allocation which peers have mapped comes back after cudaFree,
// although no further call of MPI is made.
static void freed_memory_returns(void) {
    size_t before, now, total, size = (size_t)1 << 30;
    void *block;
    MPI_Barrier(MPI_COMM_WORLD);
    cudaMemGetInfo(&before, &total);
    MPI_Barrier(MPI_COMM_WORLD);
    assert(cudaMalloc(&block, size) == cudaSuccess);
    MPI_Allreduce(MPI_IN_PLACE, block, 16, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    cudaFree(block);
    for (int polls = 0; cudaMemGetInfo(&now, &total), now + size / 2 < before; polls++) {
        assert(polls < 3000);
        usleep(10000);
    }
}

int main(void) {
    int rank, size, count, *host = malloc(N * sizeof(int)), *a, *b;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    cudaStream_t cuda;
    assert(cudaStreamCreate(&cuda) == cudaSuccess && size % 2 == 0);
    assert(cudaMalloc((void **)&a, N * sizeof(int)) == cudaSuccess && cudaMallocAsync((void **)&b, N * sizeof(int), cuda) == cudaSuccess);

    MPI_Info info;
    MPIX_Stream stream, found;
    MPI_Comm comm;
    MPI_Info_create(&info);
    MPI_Info_set(info, "type", "cudaStream_t");
    MPIX_Info_set_hex(info, "value", &cuda, sizeof cuda);
    MPIX_Stream_create(info, &stream);
    MPI_Info_free(&info);
    MPIX_Stream_comm_create(MPI_COMM_WORLD, stream, &comm);
    MPIX_Comm_get_stream(comm, 0, &found);
    assert(found == stream);

    for (int i = 0; i < N; i++)
        host[i] = i + rank;
    cudaMemcpyAsync(a, host, N * sizeof(int), cudaMemcpyDefault, cuda);
    MPI_Status statuses[3];
    if (rank % 2 == 0)
        MPIX_Send_enqueue(a, N, MPI_INT, next, 7, comm);
    MPIX_Recv_enqueue(b, N, MPI_INT, previous, MPI_ANY_TAG, comm, &statuses[2]);
    if (rank % 2 == 1)
        MPIX_Send_enqueue(a, N, MPI_INT, next, 7, comm);
    MPI_Request requests[2];
    MPIX_Irecv_enqueue(a, N, MPI_INT, previous, 8, comm, &requests[0]);
    MPIX_Isend_enqueue(b, N - 1, MPI_INT, next, 8, comm, &requests[1]);
    MPIX_Waitall_enqueue(2, requests, statuses);
    MPIX_Allreduce_enqueue(a, b, N - 1, MPI_INT, MPI_SUM, comm);
    cudaMemcpyAsync(host, b, N * sizeof(int), cudaMemcpyDefault, cuda);
    assert(cudaStreamSynchronize(cuda) == cudaSuccess);
    for (int i = 0; i < N - 1; i++)
        assert(host[i] == size * i + size * (size - 1) / 2);
    MPI_Get_count(&statuses[0], MPI_INT, &count);
    assert(count == N - 1 && statuses[2].MPI_TAG == 7 && statuses[2].MPI_SOURCE == previous);

    // A message that is too long releases the stream, and the next call returns its error.
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (rank == 0)
        MPI_Send(host, 2, MPI_INT, 1, 9, comm);
    if (rank == 1) {
        MPIX_Recv_enqueue(a, 1, MPI_INT, 0, 9, comm, MPI_STATUS_IGNORE);
        cudaStreamSynchronize(cuda);
        MPI_Error_class(MPIX_Stream_progress(stream), &count);
        assert(count == MPI_ERR_TRUNCATE);
    }
    cudaGraph_t graph;
    cudaStreamBeginCapture(cuda, cudaStreamCaptureModeRelaxed);
    MPI_Error_class(MPIX_Send_enqueue(a, 1, MPI_INT, next, 9, comm), &count);
    assert(count == MPI_ERR_UNSUPPORTED_OPERATION && cudaStreamEndCapture(cuda, &graph) == cudaSuccess);
    MPI_Comm_free(&comm);
    assert(MPIX_Stream_free(&stream) == MPI_SUCCESS && stream == MPIX_STREAM_NULL);
    freed_memory_returns();
    if (rank == 0)
        puts("passed");
    return MPI_Finalize();
}
