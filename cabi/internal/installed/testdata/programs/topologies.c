// Queries of topologies, and the neighbourhood collectives in every form.
#include "forms.h"

static void cartesian(void) {
    MPI_Comm grid;
    int dims[3], periods[3], coords[3], got;
    MPI_Cart_create(WORLD, 3, (int[]){2, 1, 2}, (int[]){0, 0, 1}, 0, &grid);
    MPI_Cart_get(grid, 3, dims, periods, coords);
    CHECK(SAME(dims, 2, 1, 2) && SAME(periods, 0, 0, 1) && SAME(coords, rank / 2, 0, rank % 2));
    MPI_Cart_coords(grid, 2, 3, coords);
    CHECK(SAME(coords, 1, 0, 0));
    MPI_Cart_rank(grid, (int[]){1, 0, -1}, &got);
    CHECK(got == 3);
    MPI_Cart_map(WORLD, 2, (int[]){3, 1}, (int[]){1, 0}, &got);
    CHECK(got == (rank < 3 ? rank : MPI_UNDEFINED));
    MPI_Comm_free(&grid);
}

// A star around rank 1.
static void graph(void) {
    MPI_Comm star;
    int index[4], edges[6], neighbors[3], nodes, count;
    MPI_Graph_create(WORLD, 4, (int[]){1, 4, 5, 6}, (int[]){1, 3, 0, 2, 1, 1}, 0, &star);
    MPI_Graphdims_get(star, &nodes, &count);
    CHECK(nodes == 4 && count == 6);
    MPI_Graph_get(star, 4, 6, index, edges);
    CHECK(SAME(index, 1, 4, 5, 6) && SAME(edges, 1, 3, 0, 2, 1, 1));
    MPI_Graph_neighbors_count(star, right, &count);
    CHECK(count == (right == 1 ? 3 : 1));
    MPI_Graph_neighbors(star, 1, 3, neighbors);
    CHECK(SAME(neighbors, 3, 0, 2));
    MPI_Graph_map(WORLD, 2, (int[]){1, 2}, (int[]){1, 0}, &count);
    CHECK(count == (rank < 2 ? rank : MPI_UNDEFINED));
    MPI_Comm_free(&star);
}

// Each rank sends to the next two, and hears from the two before it.
static void neighborhood(void) {
    MPI_Comm ring;
    int across = (rank + 2) % 4, sources[2], source_weights[2], targets[2], target_weights[2];
    MPI_Dist_graph_create_adjacent(WORLD, 2, (int[]){left, across}, (int[]){10 + left, 20 + across},
                                   2, (int[]){right, across}, (int[]){10 + rank, 20 + rank}, MPI_INFO_NULL, 0, &ring);
    MPI_Dist_graph_neighbors(ring, 2, sources, source_weights, 2, targets, target_weights);
    CHECK(SAME(sources, left, across) && SAME(source_weights, 10 + left, 20 + across));
    CHECK(SAME(targets, right, across) && SAME(target_weights, 10 + rank, 20 + rank));

    expect(0, 3, left, 0), expect(3, 3, across, 0);
    FORMS(Neighbor_allgather, Ineighbor_allgather, in, 6, MPI_INT, out, 3, spaced, ring);
    expect(7, left + 1, left, 0), expect(0, across + 1, across, 0);
    FORMS(Neighbor_allgatherv, Ineighbor_allgatherv, in, 2 * rank + 2, MPI_INT,
          out, COUNTS(left + 1, across + 1), DISPLACEMENTS(7, 0), spaced, ring);
    expect(0, 3, left, 0), expect(3, 3, across, 6);
    FORMS(Neighbor_alltoall, Ineighbor_alltoall, in, 6, MPI_INT, out, 3, spaced, ring);
    expect(7, 1, left, 5), expect(0, 3, across, 20);
    FORMS(Neighbor_alltoallv, Ineighbor_alltoallv, in, COUNTS(2, 6), DISPLACEMENTS(5, 20), MPI_INT,
          out, COUNTS(1, 3), DISPLACEMENTS(7, 0), spaced, ring);

    MPI_Aint from[2] = {20, 80}, to[2] = {84, 4};
    MPI_Datatype sent[2] = {MPI_INT, spaced}, received[2] = {spaced, MPI_INT};
    expect(7, 2, left, 5);
    want[1] = cell(across, 20), want[2] = cell(across, 22);
    FORMS(Neighbor_alltoallw, Ineighbor_alltoallw, in, COUNTS(4, 1), from, sent, out, COUNTS(2, 2), to, received, ring);
    MPI_Comm_free(&ring);
}

static void test(void) {
    prepare();
    cartesian();
    graph();
    neighborhood();
    MPI_Type_free(&spaced);
}
