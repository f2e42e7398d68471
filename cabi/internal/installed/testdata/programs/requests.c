// Send modes, completion of several requests, and statuses.
#include "check.h"

static void synchronous_and_ready(void) {
    int sent[2] = {rank, 50}, got[3] = {0}, done, count;
    MPI_Request receive, send;
    MPI_Status status;
    MPI_Irecv(got, 3, MPI_INT, left, 7, WORLD, &receive);
    MPI_Ssend(sent, 2, MPI_INT, right, 7, WORLD);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    CHECK(SAME(got, left, 50, 0));

    MPI_Ssend_init(sent, 2, MPI_INT, right, 8, WORLD, &send);
    sent[1] = 51;
    MPI_Start(&send);
    MPI_Probe(left, 8, WORLD, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(status.MPI_SOURCE == left && status.MPI_TAG == 8 && count == 2);
    MPI_Test(&send, &done, MPI_STATUS_IGNORE);
    CHECK(!done); // Nobody receives before the barrier.
    MPI_Barrier(WORLD);
    MPI_Recv(got, 3, MPI_INT, left, 8, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    MPI_Request_free(&send);
    CHECK(SAME(got, left, 51, 0));

    MPI_Rsend_init(sent, 2, MPI_INT, right, 9, WORLD, &send);
    for (int persistent = 0; persistent < 2; persistent++) {
        sent[1] = 52 + persistent;
        MPI_Irecv(got, 3, MPI_INT, left, 9, WORLD, &receive);
        MPI_Barrier(WORLD);
        if (persistent)
            MPI_Start(&send);
        else
            MPI_Rsend(sent, 2, MPI_INT, right, 9, WORLD);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
        CHECK(SAME(got, left, 52 + persistent, 0));
    }
    MPI_Request_free(&send);
}

static void send_and_receive(void) {
    int sent[2] = {rank, 60}, got[3] = {0};
    MPI_Request request;
    MPI_Isendrecv(sent, 1, MPI_2INT, right, 10 + rank, got, 3, MPI_INT, left, 10 + left, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(SAME(got, left, 60, 0));
}

// The buffer holds one message, so each send after the first needs the flush before it.
static void buffered(void) {
    enum { N = 100000 };
    static int sent[N], got[N];
    static char buffer[sizeof sent + MPI_BSEND_OVERHEAD];
    void *detached;
    int bytes;
    MPI_Request send, receive, flush;
    MPI_Bsend_init(sent, N, MPI_INT, right, 20, WORLD, &send);
    MPI_Buffer_attach(buffer, sizeof buffer);
    for (int round = 0; round < 5; round++) {
        if (round == 3) {
            MPI_Buffer_detach(&detached, &bytes);
            MPI_Comm_attach_buffer(WORLD, buffer, sizeof buffer);
        }
        sent[N - 1] = 10 * rank + round;
        MPI_Start(&send);
        MPI_Wait(&send, MPI_STATUS_IGNORE); // It needs no receiver.
        sent[N - 1] = -1;
        MPI_Irecv(got, N, MPI_INT, left, 20, WORLD, &receive);
        if (round == 0)
            MPI_Buffer_flush();
        else {
            round < 3 ? MPI_Buffer_iflush(&flush) : MPI_Comm_iflush_buffer(WORLD, &flush);
            MPI_Wait(&flush, MPI_STATUS_IGNORE);
        }
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
        CHECK(got[N - 1] == 10 * left + round);
    }
    MPI_Comm_detach_buffer(WORLD, &detached, &bytes);
    MPI_Request_free(&send);
}

// Each rank sends to itself, and so decides which receives are complete.
static void several(void) {
    int got[3] = {0}, indices[3], index, done, count;
    MPI_Request requests[3];
    MPI_Status statuses[3];
    for (int i = 0; i < 3; i++)
        MPI_Irecv(&got[i], 1, MPI_INT, rank, 30 + i, WORLD, &requests[i]);
    MPI_Request_get_status_any(3, requests, &index, &done, statuses);
    CHECK(!done && index == MPI_UNDEFINED);
    MPI_Testsome(3, requests, &count, indices, statuses);
    CHECK(count == 0);

    MPI_Send(&(int){72}, 1, MPI_INT, rank, 32, WORLD);
    do
        MPI_Request_get_status_any(3, requests, &index, &done, statuses);
    while (!done);
    CHECK(index == 2 && statuses[0].MPI_TAG == 32);
    memset(statuses, 0, sizeof statuses);
    MPI_Request_get_status_some(3, requests, &count, indices, statuses);
    CHECK(count == 1 && indices[0] == 2 && statuses[0].MPI_TAG == 32);
    MPI_Request_get_status_all(3, requests, &done, statuses);
    CHECK(!done);
    MPI_Testall(3, requests, &done, statuses);
    CHECK(!done && requests[2] != MPI_REQUEST_NULL);
    memset(statuses, 0, sizeof statuses);
    indices[0] = -1;
    MPI_Testsome(3, requests, &count, indices, statuses);
    CHECK(count == 1 && indices[0] == 2 && statuses[0].MPI_TAG == 32 && requests[2] == MPI_REQUEST_NULL);

    MPI_Send(&(int){70}, 1, MPI_INT, rank, 30, WORLD);
    MPI_Send(&(int){71}, 1, MPI_INT, rank, 31, WORLD);
    do
        MPI_Request_get_status_all(3, requests, &done, statuses);
    while (!done);
    CHECK(statuses[0].MPI_TAG == 30 && statuses[1].MPI_TAG == 31 && requests[0] != MPI_REQUEST_NULL);
    memset(statuses, 0, sizeof statuses);
    MPI_Testall(3, requests, &done, statuses);
    CHECK(done && statuses[1].MPI_TAG == 31 && statuses[2].MPI_TAG == MPI_ANY_TAG && requests[0] == MPI_REQUEST_NULL);
    CHECK(SAME(got, 70, 71, 72));
    MPI_Testsome(3, requests, &count, indices, statuses);
    CHECK(count == MPI_UNDEFINED);
}

static void status_fields(void) {
    MPI_Status status = {0};
    MPI_Count elements;
    int source, tag, error, cancelled;
    MPI_Status_set_source(&status, 3);
    MPI_Status_set_tag(&status, 44);
    MPI_Status_set_error(&status, MPI_ERR_TRUNCATE);
    MPI_Status_set_cancelled(&status, 1);
    MPI_Status_set_elements_x(&status, MPI_INT, 5000000000);
    CHECK(status.MPI_SOURCE == 3 && status.MPI_TAG == 44 && status.MPI_ERROR == MPI_ERR_TRUNCATE);
    MPI_Status_get_source(&status, &source);
    MPI_Status_get_tag(&status, &tag);
    MPI_Status_get_error(&status, &error);
    MPI_Test_cancelled(&status, &cancelled);
    MPI_Get_elements_x(&status, MPI_INT, &elements);
    CHECK(source == 3 && tag == 44 && error == MPI_ERR_TRUNCATE && cancelled && elements == 5000000000);
}

static void test(void) {
    synchronous_and_ready();
    send_and_receive();
    buffered();
    several();
    status_fields();
}
