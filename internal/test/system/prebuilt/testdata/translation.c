// What is particular to MPICH's ABI. It runs on two ranks, and its argument is how the library's version must begin.
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(condition) (void)((condition) || (printf("line %d: %s\n", __LINE__, #condition), MPI_Abort(WORLD, 1)))

static int rank;

static int class_of(int code) { return MPI_Error_class(code, &code), code; }

static void markers(void) {
    MPI_Datatype type;
    MPI_Aint lb, extent;
    MPI_Type_create_struct(3, (int[]){1, 2, 1}, (MPI_Aint[]){-8, 4, 40}, (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &type);
    MPI_Type_get_extent(type, &lb, &extent);
    CHECK(lb == -8 && extent == 48);
    MPI_Type_get_true_extent(type, &lb, &extent);
    CHECK(lb == 4 && extent == 8);
    MPI_Type_free(&type);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){8, 24}, (MPI_Datatype[]){MPI_DOUBLE, MPI_UB}, &type);
    MPI_Type_get_extent(type, &lb, &extent);
    CHECK(lb == 8 && extent == 16);
    MPI_Type_free(&type);
}

// 19 is the standard ABI's MPI_DISTRIBUTE_DFLT_DARG.
static void blocks_of_19(void) {
    MPI_Datatype type, old;
    int size, integers[12];
    int distributions[] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE}, blocks[] = {19, MPI_DISTRIBUTE_DFLT_DARG};
    MPI_Type_create_darray(2, 0, 2, (int[]){30, 2}, distributions, blocks, (int[]){2, 1}, MPI_ORDER_FORTRAN, MPI_CHAR, &type);
    MPI_Type_size(type, &size);
    CHECK(size == 38);
    MPI_Type_get_contents(type, 12, 0, 1, integers, NULL, &old);
    CHECK(!memcmp(integers + 5, distributions, 8) && !memcmp(integers + 7, blocks, 8) && integers[11] == MPI_ORDER_FORTRAN && old == MPI_CHAR);
    MPI_Type_free(&type);
}

// These numbers mean something in the standard ABI, and nothing here.
static void other_abis_constants(void) {
    int flag;
    CHECK(class_of(MPI_Iprobe(0, -2, WORLD, &flag, MPI_STATUS_IGNORE)) == MPI_ERR_TAG);
    CHECK(class_of(MPI_Send(&flag, 1, MPI_INT, -3, 0, WORLD)) == MPI_ERR_RANK);
    CHECK(class_of(MPI_Comm_size((MPI_Comm)0x101, &flag)) == MPI_ERR_COMM);
}

// More requests than the translation keeps on its stack.
static void long_arrays(void) {
    enum { N = 200 };
    int sent[N], received[N], count;
    MPI_Request requests[2 * N];
    MPI_Status statuses[2 * N];
    for (int i = 0; i < N; i++) {
        sent[i] = 1000 * rank + i;
        MPI_Irecv(&received[i], 1, MPI_INT, i % 50 ? MPI_ANY_SOURCE : MPI_PROC_NULL, i, WORLD, &requests[i]);
        MPI_Isend(&sent[i], 1, MPI_INT, i % 50 ? 1 - rank : MPI_PROC_NULL, i, WORLD, &requests[N + i]);
    }
    MPI_Waitall(2 * N, requests, statuses);
    for (int i = 0; i < N; i++) {
        MPI_Get_count(&statuses[i], MPI_INT, &count);
        CHECK(requests[i] == MPI_REQUEST_NULL && requests[N + i] == MPI_REQUEST_NULL && count == (i % 50 != 0));
        CHECK(!count || (statuses[i].MPI_SOURCE == 1 - rank && statuses[i].MPI_TAG == i && received[i] == 1000 * (1 - rank) + i));
    }
}

static void status_fields(void) {
    MPI_Status status = {.MPI_SOURCE = 5, .MPI_TAG = 6, .MPI_ERROR = 7};
    MPI_Count count;
    int cancelled;
    MPI_Status_set_cancelled(&status, 1);
    MPI_Status_set_elements_x(&status, MPI_CHAR, 5000000000);
    MPI_Get_elements_x(&status, MPI_CHAR, &count);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(count == 5000000000 && cancelled && status.count_hi_and_cancelled == 3);
    CHECK(status.MPI_SOURCE == 5 && status.MPI_TAG == 6 && status.MPI_ERROR == 7);
    MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG && status.MPI_ERROR == 7 && status.count_hi_and_cancelled == 0);
}

static void add_with_bonus(void *in, void *inout, MPI_Count count, MPI_Datatype type, void *bonus) {
    CHECK(count == 1 && type == MPI_INT);
    *(int *)inout += *(int *)in + *(int *)bonus;
}

static void note_error(MPI_Comm comm, int code, void *noted) { *(int *)noted = comm == MPI_COMM_SELF ? class_of(code) : -1; }

static void keep_state(void *state) {}

static void callbacks_with_state(void) {
    int bonuses[] = {100, 2000}, sum = 1, noted = 0;
    MPI_Op op;
    MPI_Request request;
    MPIX_Op_create_x(add_with_bonus, keep_state, 1, &bonuses[0], &op);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, WORLD, &request);
    MPI_Op_free(&op); // The next may get its handle.
    MPIX_Op_create_x(add_with_bonus, keep_state, 1, &bonuses[1], &op);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum == 102);
    MPI_Op_free(&op);

    MPI_Errhandler handler;
    MPIX_Comm_create_errhandler_x(note_error, keep_state, &noted, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Bcast(&sum, 1, MPI_INT, 9, MPI_COMM_SELF);
    CHECK(noted == MPI_ERR_ROOT);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Errhandler_free(&handler);
}

// The Fortran bindings set and get attributes through these.
int MPII_Comm_set_attr(MPI_Comm comm, int keyval, void *value, int kind), MPII_Comm_get_attr(MPI_Comm comm, int keyval, void *value, int *flag, int kind);

static void attributes(void) {
    enum { ADDRESS_KIND = 1 };
    int key, flag, *host;
    MPI_Aint *pointer, value;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPII_Comm_set_attr(WORLD, key, (void *)42, ADDRESS_KIND);
    MPI_Comm_get_attr(WORLD, key, &pointer, &flag);
    MPII_Comm_get_attr(WORLD, key, &value, &flag, ADDRESS_KIND);
    CHECK(flag && *pointer == 42 && value == 42);
    MPI_Comm_delete_attr(WORLD, key);
    MPI_Comm_free_keyval(&key);
    CHECK(key == MPI_KEYVAL_INVALID);
    MPI_Comm_get_attr(WORLD, MPI_HOST, &host, &flag);
    MPII_Comm_get_attr(WORLD, MPI_IO + 1, &value, &flag, ADDRESS_KIND);
    CHECK(*host == MPI_PROC_NULL && value == MPI_ANY_SOURCE);
}

enum { REPLACEMENTS = 20000 };
static char values[2];

static void *replace_attribute(void *key) {
    for (int i = 0; i < REPLACEMENTS; i++)
        MPI_Comm_set_attr(WORLD, *(int *)key, &values[i % 2]);
    return NULL;
}

static void attribute_in_threads(void) {
    int key, flag;
    char *value;
    pthread_t other;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(WORLD, key, &values[0]);
    pthread_create(&other, NULL, replace_attribute, &key);
    for (int i = 0; i < REPLACEMENTS; i++) {
        MPI_Comm_get_attr(WORLD, key, &value, &flag);
        CHECK(flag && (value == &values[0] || value == &values[1]));
        MPI_Comm_set_attr(WORLD, key, value);
    }
    pthread_join(other, NULL);
}

// Another thread may be waiting on the same variable, so MPI_Cancel must not write it.
static void cancel_only_reads(void) {
    MPI_Request *request = mmap(NULL, sizeof *request, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, request);
    mprotect(request, sizeof *request, PROT_READ);
    MPI_Cancel(request);
    MPI_Wait(&(MPI_Request){*request}, MPI_STATUS_IGNORE);
}

static void half_precision(void) {
    unsigned short half = 0x3c00, brain = 0x3f80; // 1.0
    MPI_Allreduce(MPI_IN_PLACE, &half, 1, MPIX_C_FLOAT16, MPI_SUM, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &brain, 1, MPIX_BFLOAT16, MPI_SUM, WORLD);
    CHECK(half == 0x4000 && brain == 0x4000);
}

int main(int argc, char **argv) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length, provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Get_library_version(version, &length);
    CHECK(strstr(version, argv[1]) == version);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    markers(), blocks_of_19(), other_abis_constants(), long_arrays(), status_fields(), callbacks_with_state(), attributes(), half_precision();
    attribute_in_threads(), cancel_only_reads();
    MPI_Finalize();
    if (rank == 0)
        puts("ok");
    return 0;
}
