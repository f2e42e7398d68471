// Groups, and the communicators that are made from them or with hints.
#include "check.h"

static MPI_Group world;

// holds frees a group, and tells whether it had exactly the wanted ranks of the world, in order.
static int holds(MPI_Group *group, const int *want, int bytes) {
    int members[4], count, own;
    MPI_Group_size(*group, &count);
    MPI_Group_rank(*group, &own);
    MPI_Group_translate_ranks(*group, count, (int[]){0, 1, 2, 3}, world, members);
    MPI_Group_free(group);
    for (int i = 0; i < count; i++)
        CHECK((members[i] == rank) == (own == i));
    return count * sizeof(int) == bytes && !memcmp(members, want, bytes);
}

#define HOLDS(group, ...) CHECK(holds(&group, (int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__})))

static void algebra(void) {
    MPI_Group most, even, both;
    int result;
    MPI_Group_excl(world, 1, (int[]){2}, &most);
    MPI_Group_range_excl(world, 1, (int[][3]){{3, 1, -2}}, &even);
    MPI_Group_union(even, most, &both);
    MPI_Group_compare(both, world, &result);
    CHECK(result == MPI_SIMILAR);
    MPI_Group_compare(most, world, &result);
    CHECK(result == MPI_UNEQUAL);
    HOLDS(most, 0, 1, 3);
    HOLDS(even, 0, 2);
    HOLDS(both, 0, 2, 1, 3);
}

// Ranks 2, 0 and 1 face rank 3.
static void from_groups(void) {
    MPI_Group three, one, got;
    MPI_Comm comm;
    MPI_Errhandler handler;
    int inter, sum;
    MPI_Group_incl(world, 3, (int[]){2, 0, 1}, &three);
    MPI_Group_incl(world, 1, (int[]){3}, &one);
    if (rank < 3) {
        MPI_Comm_create_from_group(three, "three", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
        MPI_Comm_test_inter(comm, &inter);
        MPI_Comm_get_errhandler(comm, &handler);
        CHECK(!inter && handler == MPI_ERRORS_RETURN);
        MPI_Comm_group(comm, &got);
        HOLDS(got, 2, 0, 1);
        MPI_Comm_free(&comm);
        MPI_Intercomm_create_from_groups(three, 2, one, 0, "sides", MPI_INFO_NULL, MPI_ERRORS_ABORT, &comm);
        MPI_Comm_remote_group(comm, &got);
        HOLDS(got, 3);
    } else {
        MPI_Intercomm_create_from_groups(one, 0, three, 2, "sides", MPI_INFO_NULL, MPI_ERRORS_ABORT, &comm);
        MPI_Comm_remote_group(comm, &got);
        HOLDS(got, 2, 0, 1);
    }
    MPI_Comm_test_inter(comm, &inter);
    MPI_Errhandler_get(comm, &handler);
    MPI_Allreduce(&(int){1 << rank}, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK(inter && handler == MPI_ERRORS_ABORT && sum == (rank < 3 ? 8 : 7));
    MPI_Comm_disconnect(&comm);
    CHECK(comm == MPI_COMM_NULL);
    MPI_Group_free(&three), MPI_Group_free(&one);

    comm = WORLD;
    MPI_Comm_get_parent(&comm);
    CHECK(comm == MPI_COMM_NULL);
}

static void with_hints(void) {
    MPI_Comm copies[2];
    MPI_Info info;
    MPI_Request request;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_source", "true");
    MPI_Comm_dup_with_info(WORLD, info, &copies[0]);
    MPI_Comm_idup_with_info(WORLD, info, &copies[1], &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Info_free(&info);
    for (int i = 0; i < 2; i++) {
        char text[8];
        int found, result;
        MPI_Comm_compare(copies[i], WORLD, &result);
        MPI_Comm_get_info(copies[i], &info);
        MPI_Info_get(info, "mpi_assert_no_any_source", 7, text, &found);
        CHECK(result == MPI_CONGRUENT && found && !strcmp(text, "true"));
        MPI_Info_free(&info);
        MPI_Comm_free(&copies[i]);
    }
}

static void test(void) {
    MPI_Comm_group(WORLD, &world);
    algebra();
    from_groups();
    with_hints();
    MPI_Group_free(&world);
}
