/* Times MPI-IO's collective calls, on any MPI library:
 *
 *     filebench PATH BYTES
 *
 * For each layout it writes a new file, reads it back and checks it, several times, and gives the medians. A
 * time is that of the slowest rank, from the opening of the file to its closing. Nothing is synced, so the
 * disk is not measured. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PIECE = 1024 / sizeof(int64_t), REPEATS = 5 };

static int rank, ranks;

/* A layout is this rank's box of a three-dimensional array. Each element holds its own index. */
struct layout {
    const char *name;
    int sizes[3], box[3], starts[3];
};

/* blocks is a cube, or near one, cut in all three dimensions. */
static struct layout blocks(int64_t elements) {
    struct layout l = {"blocks", {1, 1, 1}};
    int grid[3] = {0, 0, 0};
    for (int d = 2; elements > 1; elements /= 2, d = (d + 2) % 3)
        l.sizes[d] *= 2;
    MPI_Dims_create(ranks, 3, grid);
    for (int d = 2, rest = rank; d >= 0; rest /= grid[d--]) {
        l.starts[d] = l.sizes[d] * (rest % grid[d]) / grid[d];
        l.box[d] = l.sizes[d] * (rest % grid[d] + 1) / grid[d] - l.starts[d];
    }
    return l;
}

/* interleaved is pieces of 1 KiB, dealt out to the ranks in turn. */
static struct layout interleaved(int64_t elements) {
    int turns = (int)(elements / PIECE / ranks);
    return (struct layout){"interleaved", {turns, ranks, PIECE}, {turns, 1, PIECE}, {0, rank, 0}};
}

static void fill(const struct layout *l, int64_t *data) {
    for (int64_t i = l->starts[0]; i < l->starts[0] + l->box[0]; i++)
        for (int64_t j = l->starts[1]; j < l->starts[1] + l->box[1]; j++)
            for (int64_t k = l->starts[2]; k < l->starts[2] + l->box[2]; k++)
                *data++ = (i * l->sizes[1] + j) * l->sizes[2] + k;
}

static double transfer(const char *path, MPI_Datatype view, int64_t *data, int count, int writes) {
    MPI_File file;
    MPI_Barrier(MPI_COMM_WORLD);
    double time = MPI_Wtime();
    MPI_File_open(MPI_COMM_WORLD, path, writes ? MPI_MODE_CREATE | MPI_MODE_WRONLY : MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_INT64_T, view, "native", MPI_INFO_NULL);
    if (writes)
        MPI_File_write_all(file, data, count, MPI_INT64_T, MPI_STATUS_IGNORE);
    else
        MPI_File_read_all(file, data, count, MPI_INT64_T, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    time = MPI_Wtime() - time;
    MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return time;
}

/* misplaced looks at the file without MPI, since a read would undo a mistake that the write shares. */
static int misplaced(const char *path, int64_t elements) {
    FILE *file = fopen(path, "rb");
    int wrong = !file;
    for (int64_t i = 0, value; i < elements && !wrong; i += 10007)
        wrong = fseek(file, i * sizeof value, SEEK_SET) || fread(&value, sizeof value, 1, file) != 1 || value != i;
    if (file)
        fclose(file);
    return wrong;
}

/* warm writes and removes a file of the same size, without MPI. In a virtual machine, memory that has
 * lain free is several times slower to fill, which would time what ran before and not the library. */
static void warm(const char *path, const int64_t *data, size_t bytes) {
    FILE *file = fopen(path, "wb");
    for (int i = 0; file && i < ranks; i++)
        fwrite(data, 1, bytes, file);
    if (file)
        fclose(file);
    remove(path);
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median(double times[REPEATS]) {
    qsort(times, REPEATS, sizeof *times, ascending);
    return times[REPEATS / 2];
}

static void run(struct layout l, const char *path) {
    int count = l.box[0] * l.box[1] * l.box[2];
    size_t bytes = count * sizeof(int64_t);
    int64_t *written = malloc(bytes), *read = malloc(bytes);
    if (!written || !read)
        MPI_Abort(MPI_COMM_WORLD, 1);
    fill(&l, written);
    MPI_Datatype view;
    MPI_Type_create_subarray(3, l.sizes, l.box, l.starts, MPI_ORDER_C, MPI_INT64_T, &view);
    MPI_Type_commit(&view);

    double writes[REPEATS], reads[REPEATS];
    int wrong = 0;
    for (int i = 0; i < REPEATS; i++) {
        memset(read, 0xff, bytes);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0)
            warm(path, written, bytes);
        writes[i] = transfer(path, view, written, count, 1);
        reads[i] = transfer(path, view, read, count, 0);
        wrong |= memcmp(written, read, bytes) != 0 || (rank == 0 && misplaced(path, (int64_t)l.sizes[0] * l.sizes[1] * l.sizes[2]));
        if (rank == 0)
            remove(path);
    }
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    if (rank == 0) {
        double writing = median(writes), reading = median(reads);
        if (wrong)
            printf("wrong %s\n", l.name);
        printf("result %s-write %g 0 0\nresult %s-read %g 0 0\n", l.name, writing, l.name, reading);
        printf("result %s-both %g 0 0\n", l.name, writing + reading);
        fflush(stdout);
    }
    MPI_Type_free(&view);
    free(written);
    free(read);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (argc != 3)
        MPI_Abort(MPI_COMM_WORLD, 2);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    if (rank == 0) {
        char version[MPI_MAX_LIBRARY_VERSION_STRING];
        int length;
        MPI_Get_library_version(version, &length);
        printf("library %.*s\n", (int)strcspn(version, ",\n"), version);
    }
    int64_t elements = atoll(argv[2]) / (int64_t)sizeof(int64_t);
    run(blocks(elements), argv[1]);
    run(interleaved(elements), argv[1]);
    return MPI_Finalize();
}
