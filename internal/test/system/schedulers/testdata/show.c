/* What "rank show" prints, from C. With an argument, the number of the rank's program. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
	int rank, size, sum, found, *app;
	char host[256];
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	gethostname(host, sizeof host);
	MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &app, &found);
	if (argc > 1)
		printf("%d\n", found ? *app : -1);
	else
		printf("%d/%d sum=%d %s\n", rank, size, sum, host);
	return MPI_Finalize();
}
