// MPIX_Stream without a GPU. gpu/testdata/enqueue.c has the calls on a CUDA stream.
#include "check.h"

static void test(void) {
    MPIX_Stream stream, found;
    MPI_Comm comm;
    int got;
    MPIX_Stream_create(MPI_INFO_NULL, &stream);
    MPIX_Stream_comm_create(WORLD, rank % 2 ? stream : MPIX_STREAM_NULL, &comm);
    MPIX_Comm_get_stream(comm, 0, &found);
    CHECK(found == (rank % 2 ? stream : MPIX_STREAM_NULL));
    MPI_Sendrecv(&rank, 1, MPI_INT, right, 0, &got, 1, MPI_INT, left, 0, comm, MPI_STATUS_IGNORE);
    CHECK(got == left && MPIX_Stream_progress(stream) == MPI_SUCCESS);

    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    FAILS(MPI_ERR_COMM, MPIX_Send_enqueue(&rank, 1, MPI_INT, right, 0, comm));
    FAILS(MPI_ERR_COMM, MPIX_Allreduce_enqueue(&rank, &got, 1, MPI_INT, MPI_SUM, WORLD));
    if (rank % 2)
        FAILS(MPI_ERR_OTHER, MPIX_Stream_free(&stream));
    MPI_Comm_free(&comm);
    CHECK(MPIX_Stream_free(&stream) == MPI_SUCCESS && stream == MPIX_STREAM_NULL);
    FAILS(MPI_ERR_ARG, MPIX_Stream_free(&stream));

    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "type", "hipStream_t");
    MPIX_Info_set_hex(info, "value", &info, sizeof info);
    FAILS(MPI_ERR_INFO_VALUE, MPIX_Stream_create(info, &stream));
    MPI_Info_free(&info);
}
