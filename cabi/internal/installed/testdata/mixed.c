// Rank 0 of a job whose rank 1 is gorank.
#include "check.h"

static void test(void) {
    double values[6] = {1, -1, 2, -1, 3, -1};
    MPI_Datatype odd;
    MPI_Type_vector(3, 1, 2, MPI_DOUBLE, &odd);
    MPI_Type_commit(&odd);
    MPI_Send(values, 1, odd, 1, 5, WORLD);
    MPI_Recv(values + 1, 1, odd, 1, 6, WORLD, MPI_STATUS_IGNORE);
    CHECK(values[1] == 10 && values[3] == 20 && values[5] == 30 && values[4] == 3);

    MPI_Comm copy;
    int sum = 40, *app, found;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, copy);
    CHECK(sum == 42);
    MPI_Comm_free(&copy);
    MPI_Comm_get_attr(WORLD, MPI_APPNUM, &app, &found);
    CHECK(found && *app == 0);
}
