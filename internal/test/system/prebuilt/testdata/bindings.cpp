// MPICH's C++ bindings, which MPI 3.0 removed. It runs on two ranks, and its argument is how the library's version must begin.
#include <mpi.h>

#include <cstdio>
#include <cstring>

#define CHECK(condition) (void)((condition) || (std::printf("line %d: %s\n", __LINE__, #condition), MPI_Abort(MPI_COMM_WORLD, 1)))

static int deleted, handled;

static void append_digit(const void *in, void *inout, int count, const MPI::Datatype &type) {
    CHECK(count == 1 && type == MPI::INT);
    *static_cast<int *>(inout) += 10 * *static_cast<const int *>(in);
}

static int count_deletion(MPI::Comm &, int, void *value, void *) { return deleted += *static_cast<int *>(value), MPI::SUCCESS; }

static void note_error(MPI::Comm &comm, int *code, ...) { handled = comm.Get_size() == 2 ? MPI::Get_error_class(*code) : -1; }

int main(int argc, char **argv) {
    MPI::Init(argc, argv);
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length, rank = MPI::COMM_WORLD.Get_rank(), digit = rank + 1, number, thrown = 0;
    MPI_Get_library_version(version, &length);
    CHECK(std::strstr(version, argv[1]) == version);

    MPI::Op op;
    op.Init(append_digit, false);
    MPI::COMM_WORLD.Allreduce(&digit, &number, 1, MPI::INT, op);
    CHECK(number == 12);
    op.Free();

    MPI::Intracomm comm = MPI::COMM_WORLD.Dup();
    comm.Set_attr(MPI::Comm::Create_keyval(MPI::Comm::DUP_FN, count_deletion, nullptr), &number);
    comm.Dup().Free();
    CHECK(deleted == 12);

    comm.Set_errhandler(MPI::Comm::Create_errhandler(note_error));
    comm.Call_errhandler(MPI::ERR_TOPOLOGY);
    CHECK(handled == MPI::ERR_TOPOLOGY);

    comm.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    try {
        comm.Bcast(&number, 1, MPI::INT, 9);
    } catch (MPI::Exception &e) {
        thrown = e.Get_error_class();
    }
    CHECK(thrown == MPI::ERR_ROOT);
    comm.Free();
    MPI::Finalize();
    if (rank == 0)
        std::puts("ok");
}
