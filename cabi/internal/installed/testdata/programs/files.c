// MPI-IO: what the C interface adds to the engine that package mpiio tests.
#include "check.h"
#include <unistd.h>

#define OK(call) CHECK((call) == MPI_SUCCESS)

static char path[64];

static MPI_File create(void) {
    MPI_File file;
    OK(MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file));
    return file;
}

static int count_of(MPI_Status *status, MPI_Datatype type) {
    int count;
    MPI_Get_count(status, type, &count);
    return count;
}

static int handled;
static void handler(MPI_File *file, int *code, ...) { handled = *code; }

static void errors(void) {
    MPI_File file;
    MPI_Request request;
    MPI_Errhandler counting;
    int x = 0;
    FAILS(MPI_ERR_NO_SUCH_FILE, MPI_File_open(WORLD, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    CHECK(file == MPI_FILE_NULL);
    FAILS(MPI_ERR_NO_SUCH_FILE, MPI_File_delete(path, MPI_INFO_NULL));
    FAILS(MPI_ERR_AMODE, MPI_File_open(WORLD, path, rank == 2 ? MPI_MODE_CREATE : MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    FAILS(MPI_ERR_NOT_SAME, MPI_File_open(WORLD, path, rank ? MPI_MODE_RDWR : MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    FAILS(MPI_ERR_BAD_FILE, MPI_File_open(WORLD, ".", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    FAILS(MPI_ERR_IO, MPI_File_open(WORLD, "daos:x", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    FAILS(MPI_ERR_FILE, MPI_File_sync(MPI_FILE_NULL));

    MPI_File_create_errhandler(handler, &counting);
    MPI_File_set_errhandler(MPI_FILE_NULL, counting);
    file = create();
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
    MPI_Errhandler_free(&counting);
    FAILS(MPI_ERR_COUNT, MPI_File_write_all(file, &x, rank == 1 ? -1 : 1, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(handled == MPI_ERR_COUNT);
    FAILS(MPI_ERR_ARG, MPI_File_iread_at(file, -1, &x, 1, MPI_INT, &request));
    CHECK(request == MPI_REQUEST_NULL);
    FAILS(MPI_ERR_UNSUPPORTED_DATAREP, MPI_File_set_view(file, 0, MPI_INT, MPI_INT, rank == 3 ? "odd" : "native", MPI_INFO_NULL));
    FAILS(MPI_ERR_IO, MPI_File_read_all_end(file, &x, MPI_STATUS_IGNORE));
    MPI_File other;
    FAILS(MPI_ERR_FILE_EXISTS, MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY, MPI_INFO_NULL, &other));
    OK(MPI_File_open(WORLD, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &other));
    FAILS(MPI_ERR_READ_ONLY, MPI_File_write(other, &x, 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&other));
    CHECK(MPI_File_f2c(MPI_File_c2f(file)) == file);
    OK(MPI_File_close(&file));
    CHECK(file == MPI_FILE_NULL);
}

static void views_and_forms(void) {
    MPI_File file = create();
    MPI_Datatype column, etype, filetype;
    MPI_Status status;
    MPI_Request request;
    MPI_Offset offset;
    char datarep[MPI_MAX_DATAREP_STRING];
    int got[16], mine[3] = {rank, 10 + rank, 20 + rank}, ignored, combiner;
    MPI_Type_create_subarray(2, (int[]){2, 4}, (int[]){2, 1}, (int[]){0, rank}, MPI_ORDER_C, MPI_INT, &column);
    MPI_Type_commit(&column);
    OK(MPI_File_set_view(file, 8, MPI_INT, column, "native", MPI_INFO_NULL));
    MPI_Type_free(&column);
    OK(MPI_File_get_view(file, &offset, &etype, &filetype, datarep));
    MPI_Type_get_envelope(filetype, &ignored, &ignored, &ignored, &combiner);
    CHECK(offset == 8 && etype == MPI_INT && combiner == MPI_COMBINER_SUBARRAY && !strcmp(datarep, "native"));
    OK(MPI_File_set_view(file, 8, etype, filetype, datarep, MPI_INFO_NULL));
    MPI_Type_free(&filetype);

    OK(MPI_File_write_all_begin_c(file, mine, 2, MPI_INT));
    FAILS(MPI_ERR_IO, MPI_File_write_all_begin(file, mine, 2, MPI_INT));
    OK(MPI_File_write_all_end(file, mine, &status));
    CHECK(count_of(&status, MPI_INT) == 2);
    OK(MPI_File_iwrite_all(file, rank < 2 ? &mine[2] : NULL, rank < 2, MPI_INT, &request));
    MPI_Wait(&request, &status);
    MPI_File_get_position(file, &offset);
    CHECK(count_of(&status, MPI_INT) == (rank < 2) && offset == 2 + (rank < 2));
    MPI_File_get_byte_offset(file, 2, &offset);
    CHECK(offset == 8 + 4 * (8 + rank));
    OK(MPI_File_read_at_all(file, 0, got, 5, MPI_INT, &status));
    CHECK(count_of(&status, MPI_INT) == 2 + (rank < 2) && SAME(got, rank, 10 + rank));

    OK(MPI_File_set_view(file, 8, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    OK(MPI_File_iread(file, got, 16, MPI_INT, &request));
    MPI_Waitall(1, &request, &status);
    CHECK(count_of(&status, MPI_INT) == 10 && SAME(got, 0, 1, 2, 3, 10, 11, 12, 13, 20, 21));
    OK(MPI_File_read_ordered_begin(file, got, 3, MPI_INT));
    OK(MPI_File_read_ordered_end(file, got, &status));
    CHECK(count_of(&status, MPI_INT) == (rank < 3 ? 3 : 1) && got[0] == ((int[]){0, 3, 12, 21})[rank]);
    OK(MPI_File_close(&file));
}

// A long has four bytes in external32, so a view of longs shrinks with them.
static void external32(void) {
    MPI_File file = create();
    MPI_Datatype spread;
    MPI_Status status;
    MPI_Request request;
    MPI_Aint extent;
    long mine[2] = {-1 - rank, 0x01020300 + rank}, got[3] = {0, 0, 77};
    unsigned char raw[32];
    MPI_Type_vector(2, 1, 4, MPI_LONG, &spread);
    MPI_Type_commit(&spread);
    OK(MPI_File_set_view(file, 4 * rank, MPI_LONG, spread, "external32", MPI_INFO_NULL));
    MPI_File_get_type_extent(file, spread, &extent);
    CHECK(extent == 20);
    OK(MPI_File_write_all(file, mine, 2, MPI_LONG, &status));
    CHECK(count_of(&status, MPI_LONG) == 2);
    OK(MPI_File_set_size(file, 30));
    OK(MPI_File_iread_at(file, 0, got, 2, MPI_LONG, &request));
    MPI_Wait(&request, &status);
    CHECK(count_of(&status, MPI_LONG) == (rank < 3 ? 2 : 1) && got[0] == mine[0] && got[1] == (rank < 3 ? mine[1] : 0) && got[2] == 77);
    OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL));
    OK(MPI_File_read(file, raw, 32, MPI_BYTE, &status));
    CHECK(count_of(&status, MPI_BYTE) == 30 && !memcmp(raw + 12, "\xff\xff\xff\xfc\1\2\3\0\1\2\3\1", 12));
    MPI_Type_free(&spread);
    OK(MPI_File_close(&file));
}

// The representation "short" keeps an int in two bytes.
static int short_extent(MPI_Datatype type, MPI_Aint *extent, void *state) {
    *extent = 2;
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int short_read(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *state) {
    for (int i = 0; i < count; i++)
        ((int *)user)[position + i] = ((short *)stored)[i];
    return *(int *)state;
}

static int short_write(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *state) {
    for (int i = 0; i < count; i++)
        ((short *)stored)[i] = ((int *)user)[position + i];
    return *(int *)state;
}

static void registered(void) {
    static int outcome;
    MPI_File file = create();
    MPI_Status status;
    MPI_Request request;
    MPI_Offset bytes;
    int got[5];
    OK(MPI_Register_datarep("short", short_read, short_write, short_extent, &outcome));
    FAILS(MPI_ERR_DUP_DATAREP, MPI_Register_datarep("short", short_read, short_write, short_extent, NULL));
    FAILS(MPI_ERR_CONVERSION, MPI_File_set_view(file, 0, MPI_FLOAT, MPI_FLOAT, "short", MPI_INFO_NULL));
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "short", MPI_INFO_NULL));
    OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    MPI_File_get_size(file, &bytes);
    OK(MPI_File_read_all(file, got, 5, MPI_INT, &status));
    CHECK(bytes == 8 && count_of(&status, MPI_INT) == 4 && SAME(got, 0, 1, 2, 3));
    outcome = MPI_ERR_OTHER;
    OK(MPI_File_iread_at(file, 0, got, 1, MPI_INT, &request));
    FAILS(MPI_ERR_CONVERSION, MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
}

static void hints_and_sequential(void) {
    MPI_File file;
    MPI_Info info;
    MPI_Datatype type;
    MPI_Offset disp;
    char name[80], value[MPI_MAX_INFO_VAL];
    int found;
    snprintf(name, sizeof name, "ufs:%s", path);
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", "4096");
    MPI_Info_set(info, "unknown", "ignored");
    OK(MPI_File_open(WORLD, name, MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL, info, &file));
    CHECK(access(path, F_OK) == 0);
    MPI_Info_free(&info);
    MPI_File_get_info(file, &info);
    MPI_Info_get(info, "cb_buffer_size", sizeof value - 1, value, &found);
    CHECK(found && !strcmp(value, "4096"));
    OK(MPI_File_set_info(file, info));
    MPI_Info_free(&info);
    FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPI_File_write_at(file, 0, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    MPI_File_get_view(file, &disp, &type, &type, value);
    CHECK(disp == 16);
    OK(MPI_File_close(&file));
    if (rank == 0)
        OK(MPI_File_delete(name, MPI_INFO_NULL));
}

static void test(void) {
    char folder[] = "/tmp/gompi-files-XXXXXX";
    if (rank == 0)
        CHECK(mkdtemp(folder));
    MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, WORLD);
    snprintf(path, sizeof path, "%s/data", folder);
    errors();
    views_and_forms();
    external32();
    registered();
    hints_and_sequential();
    if (rank == 0)
        CHECK(rmdir(folder) == 0);
}
