#include <mpi.h>

static void wait_for_ever(int peer) { MPI_Recv(&peer, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    wait_for_ever(1 - rank);
    return MPI_Finalize();
}
