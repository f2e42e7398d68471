! Fixed form with mpif.h. It also builds with another MPI library.
      program ring
      implicit none
      include 'mpif.h'
      integer rank, ranks, left, right, got, total, length, op, e
      integer status(MPI_STATUS_SIZE), key, copy, deleted
      integer(MPI_ADDRESS_KIND) value
      logical found
      character(MPI_MAX_LIBRARY_VERSION_STRING) version
      external add, double, forget
      common /counts/ deleted

      call MPI_Init(e)
      call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
      call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
      left = mod(rank + ranks - 1, ranks)
      right = mod(rank + 1, ranks)
      call MPI_Sendrecv(rank, 1, MPI_INTEGER, right, 7, got, 1,
     &  MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
     &  status, e)
      if (got /= left .or. status(MPI_SOURCE) /= left) error stop 1
      if (status(MPI_TAG) /= 7) error stop 2

      total = got
      call MPI_Op_create(add, .true., op, e)
      call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, op,
     &  MPI_COMM_WORLD, e)
      call MPI_Op_free(op, e)

      call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found,
     &  e)
      if (.not. found .or. value < 32767 .or. value > huge(1))
     &  error stop 3
      deleted = 0
      value = 2
      call MPI_Comm_create_keyval(double, forget, key, value, e)
      call MPI_Comm_set_attr(MPI_COMM_WORLD, key, -21_8, e)
      call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
      call MPI_Comm_free(copy, e)
      if (deleted /= -42 .or. copy /= MPI_COMM_NULL) error stop 4

      call MPI_Get_library_version(version, length, e)
      if (rank == 0) print '(a, ", ", i0, " ranks, sum ", i0)',
     &  version(1:5), ranks, total
      call MPI_Finalize(e)
      end

      subroutine add(in, inout, n, datatype)
      include 'mpif.h'
      integer n, in(n), inout(n), datatype
      if (datatype /= MPI_INTEGER) error stop 5
      inout = inout + in
      end

      subroutine double(comm, key, factor, in, out, keep, e)
      include 'mpif.h'
      integer comm, key, e
      integer(MPI_ADDRESS_KIND) factor, in, out
      logical keep
      if (comm /= MPI_COMM_WORLD) error stop 6
      out = factor * in
      keep = .true.
      e = MPI_SUCCESS
      end

      subroutine forget(comm, key, value, state, e)
      include 'mpif.h'
      integer comm, key, e, deleted
      integer(MPI_ADDRESS_KIND) value, state
      common /counts/ deleted
      deleted = int(value)
      e = MPI_SUCCESS
      end
