// The lengths of the arrays that come without one. Only a bad communicator fails these queries. They then raise
// the error, and the array counts as empty. The call itself fails too, before it reads that.
#include "translate.h"

int count_peers(int comm) {
    int is_inter, size = 0;
    if (CALL(Comm_test_inter, Comm_in(comm), &is_inter) != MPI_SUCCESS)
        return 0;
    if (is_inter)
        CALL(Comm_remote_size, Comm_in(comm), &size);
    else
        CALL(Comm_size, Comm_in(comm), &size);
    return size;
}

struct degrees count_neighbors(int comm) {
    MPI_Comm ours = Comm_in(comm);
    struct degrees degrees = {0};
    int topology = MPI_UNDEFINED, n = 0;
    CALL(Topo_test, ours, &topology);
    switch (topology) {
    case MPI_CART:
        CALL(Cartdim_get, ours, &n);
        degrees.in = degrees.out = 2 * n;
        break;
    case MPI_GRAPH:
        CALL(Comm_rank, ours, &n);
        CALL(Graph_neighbors_count, ours, n, &degrees.in);
        degrees.out = degrees.in;
        break;
    case MPI_DIST_GRAPH:
        CALL(Dist_graph_neighbors_count, ours, &degrees.in, &degrees.out, &n);
    }
    return degrees;
}

bool is_root(int comm, int root) {
    int rank;
    return CALL(Comm_rank, Comm_in(comm), &rank) == MPI_SUCCESS && rank == root;
}
