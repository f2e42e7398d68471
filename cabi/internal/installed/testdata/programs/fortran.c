// The conversions of handles and statuses for Fortran, and the forms that errata to MPI 5.0 added.
#include "check.h"

#define ROUND_TRIP(kind, handle)                               \
    do {                                                       \
        MPI_Fint converted = MPI_##kind##_c2f(handle);         \
        CHECK(PMPI_##kind##_f2c(converted) == (handle));       \
        CHECK(MPI_##kind##_fromint(converted) == (handle));    \
    } while (0)

static void handles(void) {
    MPI_Comm comm;
    MPI_Group group;
    MPI_Datatype type;
    MPI_Info info;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_group(comm, &group);
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Info_create(&info);
    MPI_Ibarrier(MPI_Comm_f2c(MPI_Comm_c2f(comm)), &request);
    ROUND_TRIP(Comm, comm);
    ROUND_TRIP(Comm, MPI_COMM_NULL);
    ROUND_TRIP(Group, group);
    ROUND_TRIP(Type, type);
    ROUND_TRIP(Info, info);
    ROUND_TRIP(Request, request);
    ROUND_TRIP(Errhandler, MPI_ERRORS_RETURN);
    ROUND_TRIP(File, MPI_FILE_NULL);
    ROUND_TRIP(Message, MPI_MESSAGE_NO_PROC);
    ROUND_TRIP(Op, MPI_SUM);
    ROUND_TRIP(Session, MPI_SESSION_NULL);
    ROUND_TRIP(Win, MPI_WIN_NULL);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Info_free(&info);
    MPI_Type_free(&type);
    MPI_Group_free(&group);
    MPI_Comm_free(&comm);
}

static void statuses(void) {
    int out[3] = {0}, in[5], count;
    MPI_Status c, back;
    MPI_Fint f[MPI_F_STATUS_SIZE], other[MPI_F_STATUS_SIZE];
    MPI_F08_status f08, other08;
    MPI_Sendrecv(out, 3, MPI_INT, right, 9, in, 5, MPI_INT, left, 9, WORLD, &c);
    c.MPI_ERROR = MPI_ERR_TAG;
    MPI_Status_c2f(&c, f);
    CHECK(f[MPI_F_SOURCE] == left && f[MPI_F_TAG] == 9 && f[MPI_F_ERROR] == MPI_ERR_TAG);
    MPI_Status_f2f08(f, &f08);
    CHECK(f08.MPI_SOURCE == left && f08.MPI_TAG == 9 && f08.MPI_ERROR == MPI_ERR_TAG);
    MPI_Status_f082c(&f08, &back);
    MPI_Status_c2f08(&back, &other08);
    MPI_Status_f082f(&other08, other);
    memset(&back, 0, sizeof back);
    MPI_Status_f2c(other, &back);
    MPI_Get_count(&back, MPI_INT, &count);
    CHECK(count == 3 && back.MPI_SOURCE == left);
    FAILS(MPI_ERR_ARG, MPI_Status_c2f(MPI_STATUS_IGNORE, f));
    FAILS(MPI_ERR_ARG, MPI_Status_f2c(MPI_F_STATUS_IGNORE, &back));
    FAILS(MPI_ERR_ARG, MPI_Status_f2f08(MPI_F_STATUSES_IGNORE, &f08));
    FAILS(MPI_ERR_ARG, MPI_Status_f082c(MPI_F08_STATUS_IGNORE, &back));
    FAILS(MPI_ERR_ARG, MPI_Status_f082f(MPI_F08_STATUSES_IGNORE, f));
}

static void test(void) {
    handles();
    statuses();
}
