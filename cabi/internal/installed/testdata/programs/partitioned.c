// Partitioned messages whose partitions begin within the receiver's elements.
#include "check.h"

static void test(void) {
    int out[12], in[24], arrived, count;
    MPI_Datatype spread, element;
    MPI_Type_vector(3, 1, 2, MPI_INT, &spread);
    MPI_Type_create_resized(spread, 0, 6 * sizeof(int), &element);
    MPI_Type_commit(&element);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Precv_init(in, 2, 2, element, left, 3, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Psend_init_c(out, 6, 2, MPI_INT, right, 3, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int run = 0; run < 3; run++) {
        memset(in, 0, sizeof in);
        for (int i = 0; i < 12; i++)
            out[i] = 100 * rank + i + run;
        MPI_Startall(2, requests);
        MPI_Pready_range(3, 5, requests[1]);
        do
            MPI_Parrived(requests[0], 1, &arrived);
        while (!arrived);
        CHECK(in[12] == 100 * left + 6 + run && in[22] == 100 * left + 11 + run);
        FAILS(MPI_ERR_ARG, MPI_Pready(4, requests[1]));
        FAILS(MPI_ERR_REQUEST, MPI_Request_free(&requests[1]));
        MPI_Pready_list(2, (int[]){2, 0}, requests[1]);
        MPI_Pready(1, requests[1]);
        MPI_Waitall(2, requests, statuses);
        MPI_Get_count(&statuses[0], MPI_INT, &count);
        CHECK(count == 12 && statuses[0].MPI_SOURCE == left && statuses[0].MPI_TAG == 3);
        for (int i = 0; i < 24; i++)
            CHECK(in[i] == (i % 2 ? 0 : 100 * left + i / 2 + run));
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    MPI_Type_free(&spread);
    MPI_Type_free(&element);
}
