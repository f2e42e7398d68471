// Every collective, in its blocking, nonblocking and persistent forms, with int and large counts.
#include "forms.h"

enum { ROOT = 2 };

static void barrier(void) {
    MPI_Request request;
    int done;
    MPI_Barrier_init(WORLD, MPI_INFO_NULL, &request);
    if (rank == 1) // It holds the barrier up until rank 0 has looked.
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Start(&request);
    if (rank == 0) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        CHECK(!done);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

static void from_root(void) {
    if (rank != ROOT)
        expect(0, 3, ROOT, 0);
    FORMS(Bcast, Ibcast, rank == ROOT ? in : out, rank == ROOT ? 6 : 3, rank == ROOT ? MPI_INT : spaced, ROOT, WORLD);
    expect(0, 3, ROOT, 6 * rank);
    FORMS(Scatter, Iscatter, in, 6, MPI_INT, out, 3, spaced, ROOT, WORLD);
    expect(0, rank + 1, ROOT, 30 - 10 * rank);
    FORMS(Scatterv, Iscatterv, in, COUNTS(2, 4, 6, 8), DISPLACEMENTS(30, 20, 10, 0), MPI_INT, out, rank + 1, spaced, ROOT, WORLD);
}

static void gathers(void) {
    for (int r = 0; r < 4 && rank == ROOT; r++)
        expect(3 * r, 3, r, 0);
    FORMS(Gather, Igather, in, 6, MPI_INT, out, 3, spaced, ROOT, WORLD);
    for (int r = 0; r < 4; r++)
        expect(3 * r, 3, r, 0);
    FORMS(Allgather, Iallgather, in, 6, MPI_INT, out, 3, spaced, WORLD);
    for (int r = 0; r < 4 && rank == ROOT; r++)
        expect(12 - 4 * r, r + 1, r, 0);
    FORMS(Gatherv, Igatherv, in, 2 * rank + 2, MPI_INT, out, COUNTS(1, 2, 3, 4), DISPLACEMENTS(12, 8, 4, 0), spaced, ROOT, WORLD);
    for (int r = 0; r < 4; r++)
        expect(12 - 4 * r, r + 1, r, 0);
    FORMS(Allgatherv, Iallgatherv, in, 2 * rank + 2, MPI_INT, out, COUNTS(1, 2, 3, 4), DISPLACEMENTS(12, 8, 4, 0), spaced, WORLD);
}

static void exchanges(void) {
    for (int r = 0; r < 4; r++)
        expect(3 * r, 3, r, 6 * rank);
    FORMS(Alltoall, Ialltoall, in, 6, MPI_INT, out, 3, spaced, WORLD);

    // Rank r sends 2r + 2 ints to everyone.
    int n = 2 * rank + 2;
    for (int r = 0; r < 4; r++)
        expect(12 - 4 * r, r + 1, r, 1 + 10 * rank);
    FORMS(Alltoallv, Ialltoallv, in, COUNTS(n, n, n, n), DISPLACEMENTS(1, 11, 21, 31), MPI_INT,
          out, COUNTS(1, 2, 3, 4), DISPLACEMENTS(12, 8, 4, 0), spaced, WORLD);

    // The same in bytes, except that what rank 0 sends is received without a gap.
    MPI_Datatype sent[4] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT}, received[4] = {MPI_INT, spaced, spaced, spaced};
    want[36] = cell(0, 1 + 10 * rank), want[37] = want[36] + 1;
    for (int r = 1; r < 4; r++)
        expect(12 - 4 * r, r + 1, r, 1 + 10 * rank);
    FORMS(Alltoallw, Ialltoallw, in, COUNTS(n, n, n, n), DISPLACEMENTS(4, 44, 84, 124), sent,
          out, COUNTS(2, 2, 3, 4), DISPLACEMENTS(144, 96, 48, 0), received, WORLD);
}

// expect_sums says that out holds count sums over the lowest ranks, from in[first] onwards.
static void expect_sums(int count, int ranks, int first) {
    for (int i = 0; i < count; i++) {
        want[i] = 0;
        for (int r = 0; r < ranks; r++)
            want[i] += cell(r, first + i);
    }
}

static void reductions(void) {
    expect_sums(rank == ROOT ? 3 : 0, 4, 0);
    FORMS(Reduce, Ireduce, in, out, 3, MPI_INT, MPI_SUM, ROOT, WORLD);
    expect_sums(3, 4, 0);
    FORMS(Allreduce, Iallreduce, in, out, 3, MPI_INT, MPI_SUM, WORLD);
    expect_sums(3, rank + 1, 0);
    FORMS(Scan, Iscan, in, out, 3, MPI_INT, MPI_SUM, WORLD);
    expect_sums(rank ? 3 : 0, rank, 0);
    FORMS(Exscan, Iexscan, in, out, 3, MPI_INT, MPI_SUM, WORLD);
    expect_sums(3, 4, 3 * rank);
    FORMS(Reduce_scatter_block, Ireduce_scatter_block, in, out, 3, MPI_INT, MPI_SUM, WORLD);
    expect_sums(rank + 1, 4, rank * (rank + 1) / 2);
    FORMS(Reduce_scatter, Ireduce_scatter, in, out, COUNTS(1, 2, 3, 4), MPI_INT, MPI_SUM, WORLD);
}

static void test(void) {
    prepare();
    barrier();
    from_root();
    gathers();
    exchanges();
    reductions();
    MPI_Type_free(&spaced);
}
