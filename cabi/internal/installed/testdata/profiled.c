// Makes each kind of call that moves data, on 3 ranks. For each line, a rank prints the bytes that
// the profile must show there.
#include "check.h"

static int a[99], b[99];
static MPI_Request r, other;

#define WANT(ints, ...)                              \
    do {                                             \
        __VA_ARGS__;                                 \
        printf("want %d %d\n", __LINE__, 4 * (ints)); \
    } while (0)
#define WAIT(request) MPI_Wait(&request, MPI_STATUS_IGNORE)
#define RUN MPI_Start(&r), WAIT(r), MPI_Request_free(&r)
#define FORMS(ints, Name, iname, ...) \
    WANT(3 * (ints), MPI_##Name(__VA_ARGS__), MPI_##iname(__VA_ARGS__, &r), WAIT(r), MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &r), RUN)

static void messages(MPI_Datatype pair) {
    static char buffer[1000];
    MPI_Message m;
    MPI_Buffer_attach(buffer, sizeof buffer);
    WANT(5, MPI_Send(a, 5, MPI_INT, right, 0, WORLD));
    WANT(5, MPI_Recv(b, 99, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE));
    WANT(6, MPI_Irecv(b, 9, pair, left, 0, WORLD, &other));
    WANT(6, MPI_Ssend(a, 3, pair, right, 0, WORLD), WAIT(other));
    WANT(7, MPI_Bsend(a, 7, MPI_INT, right, 0, WORLD));
    WANT(7, MPI_Recv_init(b, 99, MPI_INT, left, 0, WORLD, &r), RUN);
    WANT(8, MPI_Send_init(a, 8, MPI_INT, right, 0, WORLD, &r), RUN);
    WANT(8, MPI_Mprobe(left, 0, WORLD, &m, MPI_STATUS_IGNORE), MPI_Mrecv(b, 99, MPI_INT, &m, MPI_STATUS_IGNORE));
    WANT(9, MPI_Isend(a, 9, MPI_INT, right, 0, WORLD, &r));
    WANT(9, MPI_Irecv(b, 99, MPI_INT, left, 0, WORLD, &other), WAIT(r), WAIT(other));
    WANT(4, MPI_Sendrecv(a, 4, MPI_INT, right, 0, b, 99, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE));
    WANT(4, MPI_Isendrecv_replace(a, 4, MPI_INT, right, 0, left, 0, WORLD, &r), WAIT(r));
    WANT(0, MPI_Send(a, 5, MPI_INT, MPI_PROC_NULL, 0, WORLD));
}

static void collectives(MPI_Datatype pair) {
    int n = rank + 1, counts[] = {1, 2, 3}, mine[] = {n, n, n}, spread[] = {0, 10, 20}, offsets[] = {0, 100, 200};
    MPI_Datatype pairs[] = {pair, pair, pair};
    FORMS(4, Bcast, Ibcast, a, 2, pair, 1, WORLD);
    FORMS(4, Reduce, Ireduce, a, b, 4, MPI_INT, MPI_SUM, 1, WORLD);
    FORMS(4, Allreduce, Iallreduce, MPI_IN_PLACE, b, 4, MPI_INT, MPI_SUM, WORLD);
    FORMS(4, Scan, Iscan, a, b, 4, MPI_INT, MPI_SUM, WORLD);
    FORMS(4, Exscan, Iexscan, a, b, 4, MPI_INT, MPI_SUM, WORLD);
    FORMS(rank ? 2 : 6, Gather, Igather, rank ? a : MPI_IN_PLACE, 2, MPI_INT, b, 1, pair, 0, WORLD);
    FORMS(rank ? 2 : 6, Scatter, Iscatter, a, 1, pair, rank ? b : MPI_IN_PLACE, 2, MPI_INT, 0, WORLD);
    FORMS(rank ? 2 * n : 12, Gatherv, Igatherv, a, n, pair, b, counts, spread, pair, 0, WORLD);
    FORMS(rank ? n : 6, Scatterv, Iscatterv, a, counts, spread, MPI_INT, b, n, MPI_INT, 0, WORLD);
    FORMS(6, Allgather, Iallgather, a, 2, MPI_INT, b, 1, pair, WORLD);
    FORMS(6, Allgatherv, Iallgatherv, MPI_IN_PLACE, 0, MPI_INT, b, counts, spread, MPI_INT, WORLD);
    FORMS(6, Alltoall, Ialltoall, MPI_IN_PLACE, 0, MPI_INT, b, 1, pair, WORLD);
    FORMS(n < 3 ? 6 : 9, Alltoallv, Ialltoallv, a, counts, spread, MPI_INT, b, mine, spread, MPI_INT, WORLD);
    FORMS(n < 3 ? 12 : 18, Alltoallw, Ialltoallw, a, counts, offsets, pairs, b, mine, offsets, pairs, WORLD);
    FORMS(6, Reduce_scatter, Ireduce_scatter, MPI_IN_PLACE, b, counts, MPI_INT, MPI_SUM, WORLD);
    FORMS(6, Reduce_scatter_block, Ireduce_scatter_block, a, b, 2, MPI_INT, MPI_SUM, WORLD);
}

static void neighbours(MPI_Datatype pair) {
    MPI_Comm line;
    int want = rank == 1 ? 4 : 2, ones[] = {1, 1}, spread[] = {0, 10};
    MPI_Aint offsets[] = {0, 100};
    MPI_Datatype pairs[] = {pair, pair};
    WANT(0, MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &line));
    MPI_Comm_set_name(line, "line");
    FORMS(want, Neighbor_allgather, Ineighbor_allgather, a, 1, pair, b, 1, pair, line);
    FORMS(want, Neighbor_allgatherv, Ineighbor_allgatherv, a, 1, pair, b, ones, spread, pair, line);
    FORMS(want, Neighbor_alltoall, Ineighbor_alltoall, a, 1, pair, b, 1, pair, line);
    FORMS(want, Neighbor_alltoallv, Ineighbor_alltoallv, a, ones, spread, pair, b, ones, spread, pair, line);
    FORMS(want, Neighbor_alltoallw, Ineighbor_alltoallw, a, ones, offsets, pairs, b, ones, offsets, pairs, line);
}

// Without a profile, most of these calls would stay in C.
static void windows(MPI_Datatype pair) {
    MPI_Win w;
    int *memory;
    WANT(0, MPI_Win_allocate(400, 4, MPI_INFO_NULL, WORLD, &memory, &w));
    MPI_Win_lock_all(0, w);
    WANT(3, MPI_Put(a, 3, MPI_INT, right, 0, 3, MPI_INT, w));
    WANT(4, MPI_Get(b, 4, MPI_INT, right, 10, 2, pair, w));
    WANT(5, MPI_Accumulate(a, 5, MPI_INT, right, 20, 5, MPI_INT, MPI_SUM, w));
    WANT(6, MPI_Get_accumulate(a, 6, MPI_INT, b + 10, 6, MPI_INT, right, 20, 6, MPI_INT, MPI_SUM, w));
    WANT(1, MPI_Fetch_and_op(a, b + 20, MPI_INT, right, 20, MPI_SUM, w));
    WANT(1, MPI_Compare_and_swap(a, a + 1, b + 21, MPI_INT, right, 30, w));
    WANT(3, MPI_Rput(a, 3, MPI_INT, right, 40, 3, MPI_INT, w, &r), WAIT(r));
    WANT(4, MPI_Rget(b + 30, 4, MPI_INT, right, 10, 4, MPI_INT, w, &r), WAIT(r));
    WANT(5, MPI_Raccumulate(a, 5, MPI_INT, right, 20, 5, MPI_INT, MPI_SUM, w, &r), WAIT(r));
    WANT(6, MPI_Rget_accumulate(a, 6, MPI_INT, b + 40, 6, MPI_INT, right, 20, 6, MPI_INT, MPI_SUM, w, &r), WAIT(r));
    MPI_Win_flush(right, w);
    MPI_Win_unlock_all(w);
    MPI_Win_free(&w);
}

static void test(void) {
    MPI_Datatype pair;
    MPI_Type_vector(2, 1, 2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    messages(pair);
    collectives(pair);
    neighbours(pair);
    MPIX_Region_begin("windows");
    MPIX_Region_begin("windows");
    MPIX_Region_end("windows");
    windows(pair);
    MPIX_Region_end("windows");
    FAILS(MPI_ERR_ARG, MPIX_Region_end("windows"));
}
