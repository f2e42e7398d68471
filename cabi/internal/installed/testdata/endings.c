// Goes wrong in the way that its argument names.
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Comm children;
    MPI_File file;
    if (!strcmp(argv[1], "early"))
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) {
        printf("a whole line\nunflushed words");
        if (!strcmp(argv[1], "abort"))
            MPI_Abort(MPI_COMM_WORLD, 42);
        if (!strcmp(argv[1], "fatal"))
            MPI_Send(&rank, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
        if (!strcmp(argv[1], "crash"))
            *(volatile int *)argv[argc] = 1;
        if (!strcmp(argv[1], "spawn"))
            MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children, MPI_ERRCODES_IGNORE);
        if (!strcmp(argv[1], "file"))
            printf("class %d\n", MPI_File_open(MPI_COMM_SELF, "data", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    }
    if (!strcmp(argv[1], "hang")) {
        MPI_Comm_dup(MPI_COMM_WORLD, &children);
        MPI_Comm_set_name(children, "halo");
        MPI_Recv(&rank, 1, MPI_INT, !rank, 8, children, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
