// MPI_THREAD_MULTIPLE.
#include "check.h"

#include <pthread.h>

enum { THREADS = 4, ROUNDS = 50 };
static MPI_Comm comms[THREADS];
static MPI_Request generalized;

static void *work(void *argument) {
    int me = (int)(intptr_t)argument, is_main;
    MPI_Is_thread_main(&is_main);
    CHECK(!is_main);
    for (int round = 0; round < ROUNDS; round++) {
        int out = round * 100 + me, in, sum;
        MPI_Request requests[2];
        MPI_Datatype one;
        MPI_Type_contiguous(1, MPI_INT, &one);
        MPI_Type_commit(&one);
        MPI_Irecv(&in, 1, one, left, me, WORLD, &requests[0]);
        MPI_Issend(&out, 1, one, right, me, WORLD, &requests[1]);
        MPI_Type_free(&one);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Comm comm = comms[me];
        if (round % 10 == 0)
            MPI_Comm_dup(comms[me], &comm);
        MPI_Allreduce(&in, &sum, 1, MPI_INT, MPI_SUM, comm);
        CHECK(in == out && sum == size * out);
        if (comm != comms[me])
            MPI_Comm_free(&comm);
    }
    if (me == 0)
        MPI_Grequest_complete(generalized);
    return NULL;
}

static int query(void *state, MPI_Status *status) { return MPI_SUCCESS; }
static int release(void *state) { return MPI_SUCCESS; }
static int cancel(void *state, int complete) { return MPI_SUCCESS; }

static void test(void) {
    pthread_t threads[THREADS];
    int index;
    MPI_Grequest_start(query, release, cancel, NULL, &generalized);
    MPI_Request requests[2] = {MPI_REQUEST_NULL, generalized};
    for (intptr_t i = 0; i < THREADS; i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE); // Another thread ends this wait.
    CHECK(index == 1);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}
