// Point to point, and the completion of requests.
#include "check.h"

static void modes(void) {
    int (*const sends[])(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *) = {MPI_Isend, MPI_Issend, MPI_Irsend, MPI_Ibsend};
    static char room[sizeof(int) + MPI_BSEND_OVERHEAD];
    MPI_Buffer_attach(room, sizeof room);
    for (int i = 0; i < 4; i++) {
        int got = -1;
        MPI_Request requests[3] = {MPI_REQUEST_NULL};
        MPI_Status statuses[3];
        MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[1]);
        MPI_Barrier(WORLD);
        sends[i](&rank, 1, MPI_INT, right, i, WORLD, &requests[2]);
        MPI_Waitall(3, requests, statuses);
        CHECK(got == left && statuses[1].MPI_SOURCE == left && statuses[1].MPI_TAG == i && requests[1] == MPI_REQUEST_NULL);
        CHECK(statuses[0].MPI_SOURCE == MPI_ANY_SOURCE && statuses[0].MPI_TAG == MPI_ANY_TAG);
    }
    static char much[2 * sizeof room];
    FAILS(MPI_ERR_BUFFER, MPI_Bsend(much, sizeof much, MPI_CHAR, right, 0, WORLD));
    void *address;
    int bytes;
    MPI_Buffer_detach(&address, &bytes);
    CHECK(address == room && bytes == sizeof room);
    MPI_Comm_attach_buffer(WORLD, MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(much, sizeof much, MPI_CHAR, right, 0, WORLD);
    MPI_Recv(much, sizeof much, MPI_CHAR, left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Comm_flush_buffer(WORLD);
    MPI_Comm_detach_buffer(WORLD, &address, &bytes);
    CHECK(address == MPI_BUFFER_AUTOMATIC);
}

static void persistent(void) {
    int out = 0, in, index, done;
    MPI_Request requests[2];
    MPI_Send_init(&out, 1, MPI_INT, right, 1, WORLD, &requests[0]);
    MPI_Recv_init_c(&in, 1, MPI_INT, left, 1, WORLD, &requests[1]);
    for (out = 0; out < 3; out++) {
        int indices[2], n, total = 0;
        MPI_Startall(2, requests);
        FAILS(MPI_ERR_REQUEST, MPI_Start(&requests[1]));
        for (; total < 2; total += n)
            MPI_Waitsome(2, requests, &n, indices, MPI_STATUSES_IGNORE);
        CHECK(in == out && requests[1] != MPI_REQUEST_NULL);
    }
    MPI_Testany(2, requests, &index, &done, MPI_STATUS_IGNORE);
    CHECK(done && index == MPI_UNDEFINED);
    MPI_Request stale = requests[0];
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    FAILS(MPI_ERR_REQUEST, MPI_Wait(&stale, MPI_STATUS_IGNORE));
}

static void probes(void) {
    int out[3] = {rank, 1, 2}, in[3], count, flag;
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    MPI_Isend(out, 3, MPI_INT, right, 2, WORLD, &request);
    MPI_Mprobe(left, 2, WORLD, &message, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(count == 3);
    MPI_Get_count(&status, MPI_DOUBLE, &count);
    MPI_Iprobe(left, 2, WORLD, &flag, MPI_STATUS_IGNORE);
    CHECK(count == MPI_UNDEFINED && !flag);
    MPI_Mrecv(in, 3, MPI_FLOAT, &message, &status); // C does not compare types.
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(in[0] == left && message == MPI_MESSAGE_NULL);
    MPI_Improbe(MPI_PROC_NULL, 0, WORLD, &flag, &message, &status);
    CHECK(flag && message == MPI_MESSAGE_NO_PROC);
    MPI_Imrecv(in, 3, MPI_INT, &message, &request);
    MPI_Wait(&request, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);

    MPI_Isendrecv_replace(out, 3, MPI_INT, right, 3, left, 3, WORLD, &request);
    MPI_Wait(&request, &status);
    CHECK(out[0] == left && status.MPI_SOURCE == left);
}

static void failures(void) {
    int out[2] = {1, 2}, in[2] = {0, 0}, cancelled;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Isend(out, 2, MPI_INT, right, 4, WORLD, &requests[0]);
    MPI_Irecv(in, 1, MPI_INT, left, 4, WORLD, &requests[1]);
    FAILS(MPI_ERR_IN_STATUS, MPI_Waitall(2, requests, statuses));
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[1].MPI_ERROR == MPI_ERR_TRUNCATE && in[1] == 0);

    MPI_Irecv(in, 1, MPI_INT, left, 5, WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], &statuses[0]);
    MPI_Test_cancelled(&statuses[0], &cancelled);
    CHECK(cancelled);
}

static void freed_while_active(void) {
    enum { N = 1 << 18 };
    static int out[N], in[N];
    MPI_Request request;
    out[N - 1] = rank;
    MPI_Isend(out, N, MPI_INT, right, 6, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Recv(in, N, MPI_INT, left, 6, WORLD, MPI_STATUS_IGNORE);
    CHECK(in[N - 1] == left);

    // New requests must not take the place of freed receives that are still posted.
    for (int i = 0; i < 100; i++) {
        MPI_Irecv(&in[i], 1, MPI_INT, left, 7, WORLD, &request);
        MPI_Request_free(&request);
    }
    MPI_Irecv(&in[100], 1, MPI_INT, left, 7, WORLD, &request);
    MPI_Barrier(WORLD);
    for (int i = 0; i <= 100; i++)
        MPI_Send(&i, 1, MPI_INT, right, 7, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i <= 100; i++)
        CHECK(in[i] == i);

    MPI_Ibarrier(WORLD, &request);
    for (int done = 0; !done;)
        MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

static int queries, frees, cancels;
static int query(void *state, MPI_Status *s) {
    queries++, s->MPI_TAG = *(int *)state;
    return MPI_Status_set_elements(s, MPI_INT, 5);
}
static int release(void *state) { return frees++, MPI_SUCCESS; }
static int cancel(void *state, int complete) { return cancels += 1 + complete, MPI_SUCCESS; }

static void generalized(void) {
    int tag = 9, done, count;
    MPI_Request request;
    MPI_Status status;
    MPI_Grequest_start(query, release, cancel, &tag, &request);
    MPI_Test(&request, &done, &status);
    MPI_Cancel(&request);
    CHECK(!done && cancels == 1);
    MPI_Grequest_complete(request);
    MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    CHECK(done && queries == 1 && frees == 0);
    MPI_Wait(&request, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(status.MPI_TAG == 9 && count == 5 && frees == 1);

    MPI_Grequest_start(query, release, cancel, &tag, &request);
    MPI_Request kept = request;
    MPI_Request_free(&request);
    CHECK(frees == 1);
    MPI_Grequest_complete(kept);
    CHECK(frees == 2);
}

static void test(void) {
    modes();
    persistent();
    probes();
    failures();
    freed_while_active();
    generalized();
}
