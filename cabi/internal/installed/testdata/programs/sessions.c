// Sessions before, during and after the world model, and MPI_T around them all.
#define main world_model
#include "check.h"
#undef main

static MPI_Session outlasting;
static MPI_T_pvar_session counters;
static MPI_T_cvar_handle setting;

static MPI_Comm communicator(MPI_Session session, const char *set) {
    MPI_Group all, same;
    MPI_Comm comm;
    MPI_Group_from_session_pset(session, set, &all);
    MPI_Group_union(all, MPI_GROUP_EMPTY, &same);
    MPI_Comm_create_from_group(same, "sessions.c", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    MPI_Group_free(&all);
    MPI_Group_free(&same);
    return comm;
}

// use sums the ranks, and sends through the session's buffer.
static void use(MPI_Session session) {
    MPI_Comm comm = communicator(session, "mpi://WORLD"), alone = communicator(session, "mpi://self");
    int sum, got, bytes;
    char room[64 + MPI_BSEND_OVERHEAD];
    void *detached;
    MPI_Comm_rank(comm, &rank);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK(sum == 6 && MPI_Bsend(&sum, 1, MPI_INT, 0, 0, alone) == MPI_ERR_BUFFER);
    MPI_Session_attach_buffer(session, room, sizeof room);
    CHECK(MPI_Bsend(&sum, 1, MPI_INT, 0, 0, alone) == MPI_SUCCESS);
    MPI_Recv(&got, 1, MPI_INT, 0, 0, alone, MPI_STATUS_IGNORE);
    MPI_Session_detach_buffer(session, &detached, &bytes);
    CHECK(got == 6 && detached == room);
    MPI_Comm_free(&comm);
    MPI_Comm_free(&alone);
}

static MPI_T_pvar_handle counter(const char *name, int class, int length) {
    int index, count;
    MPI_T_pvar_handle handle;
    CHECK(MPI_T_pvar_get_index(name, class, &index) == MPI_SUCCESS);
    CHECK(MPI_T_pvar_handle_alloc(counters, index, NULL, &handle, &count) == MPI_SUCCESS && count == length);
    return handle;
}

static void test(void) {
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &outlasting);
    MPI_Group none;
    CHECK(MPI_Group_from_session_pset(outlasting, "mpi://nowhere", &none) == MPI_ERR_ARG);
    CHECK(MPI_T_cvar_write(setting, "1MiB") == MPI_T_ERR_CVAR_SET_NOT_NOW);
    int scope = -1;
    MPI_T_cvar_get_info(0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, &scope);
    CHECK(scope == MPI_T_SCOPE_ALL_EQ);

    char data[1000] = {0};
    unsigned long long to[4], held;
    MPI_T_pvar_handle sent = counter("bytes_sent_to", MPI_T_PVAR_CLASS_AGGREGATE, 4), posted = counter("posted_receives", MPI_T_PVAR_CLASS_LEVEL, 1);
    MPI_Request request;
    MPI_Irecv(data, 1, MPI_CHAR, rank, 1, WORLD, &request);
    MPI_T_pvar_read(counters, posted, &held);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(held == 1 && MPI_T_pvar_stop(counters, posted) == MPI_T_ERR_PVAR_NO_STARTSTOP);
    for (int started = 1; started >= 0; started--) {
        (started ? MPI_T_pvar_start : MPI_T_pvar_stop)(counters, MPI_T_PVAR_ALL_HANDLES);
        MPI_Sendrecv_replace(data, sizeof data, MPI_CHAR, right, 0, left, 0, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_T_pvar_readreset(counters, sent, to);
    CHECK(to[right] == sizeof data && to[left] == 0);
    MPI_T_pvar_read(counters, sent, to);
    CHECK(to[right] == 0);
}

int main(int argc, char **argv) {
    int flag, index, count;
    char text[4096];
    CHECK(MPI_T_cvar_get_num(&count) == MPI_T_ERR_NOT_INITIALIZED);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &flag);
    MPI_T_pvar_session_create(&counters);
    MPI_T_cvar_get_index("GOMPI_UNEXPECTED_LIMIT", &index);
    MPI_T_cvar_handle_alloc(index, NULL, &setting, &count);
    CHECK(count <= (int)sizeof text && MPI_T_cvar_write(setting, "plenty") == MPI_T_ERR_INVALID);
    MPI_Error_string(MPI_T_ERR_INVALID, text, &count);
    CHECK(strstr(text, "\"plenty\" is not a size") && MPI_T_cvar_write(setting, "8MiB") == MPI_SUCCESS);
    MPI_T_cvar_read(setting, text);
    CHECK(strcmp(text, "8MiB") == 0);

    for (int joins = 0; joins < 2; joins++) {
        MPI_Session session;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        use(session);
        MPI_Initialized(&flag);
        CHECK(!flag && MPI_Session_finalize(&session) == MPI_SUCCESS && session == MPI_SESSION_NULL);
    }
    world_model(argc, argv);
    MPI_Finalized(&flag);
    use(outlasting);
    CHECK(flag && MPI_Session_finalize(&outlasting) == MPI_SUCCESS && MPI_T_finalize() == MPI_SUCCESS);
    return 0;
}
