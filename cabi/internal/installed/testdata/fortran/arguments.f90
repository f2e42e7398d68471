! Each kind of argument that needs converting, through the module mpi.
program arguments
  use mpi
  use, intrinsic :: iso_c_binding
  implicit none
  integer :: rank, ranks, e

  call MPI_Init(e)
  call MPI_Comm_rank(comm=MPI_COMM_WORLD, rank=rank, ierror=e)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, e)
  call strings
  call requests
  call datatypes
  call neighbors
  call memory
  call attributes
  call compiler
  call MPI_Finalize(e)
  if (rank == 0) print '(a)', 'ok'

contains

  subroutine strings
    integer :: info, length
    logical :: found
    character(8) :: value
    call MPI_Info_create(info, e)
    call MPI_Info_set(info, '  key ', ' a b  ', e)
    value = 'xxxxxxxx'
    call MPI_Info_get(info, 'other', len(value), value, found, e)
    if (found .or. value /= 'xxxxxxxx') error stop 'a missing key changed the value'
    length = 0
    call MPI_Info_get_string(info, 'key', length, value, found, e)
    if (.not. found .or. length /= 3 .or. value /= 'xxxxxxxx') error stop 'asking for the length'
    call MPI_Info_get_string(info, 'key', length, value, found, e)
    if (value /= 'a b' .or. length /= 3) error stop 'the value of a key'
    call MPI_Info_free(info, e)
    call MPI_Comm_set_name(MPI_COMM_SELF, ' a long name  ', e)
    call MPI_Comm_get_name(MPI_COMM_SELF, value(1:4), length, e)
    if (value /= ' a l' .or. length /= 12) error stop 'a name in too short a string'
  end subroutine

  subroutine requests
    integer, parameter :: n = 300 ! more than the bindings convert on the stack
    integer :: pending(n), got(n), indices(n), statuses(MPI_STATUS_SIZE, n), i, done
    do i = 1, n
      call MPI_Irecv(got(i), 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, pending(i), e)
    end do
    call MPI_Send(5, 1, MPI_INTEGER, 0, 5, MPI_COMM_SELF, e)
    call MPI_Waitany(n, pending, i, MPI_STATUS_IGNORE, e)
    if (i /= 5 .or. got(5) /= 5 .or. pending(5) /= MPI_REQUEST_NULL) error stop 'MPI_Waitany'
    call MPI_Send(n, 1, MPI_INTEGER, 0, n, MPI_COMM_SELF, e)
    call MPI_Waitsome(n, pending, done, indices, statuses, e)
    if (done /= 1 .or. indices(1) /= n .or. statuses(MPI_TAG, 1) /= n) error stop 'MPI_Waitsome'
    do i = 1, n
      if (pending(i) /= MPI_REQUEST_NULL) call MPI_Send(i, 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, e)
    end do
    call MPI_Waitall(count=n, array_of_requests=pending, array_of_statuses=MPI_STATUSES_IGNORE, ierror=e)
    if (any(got /= [(i, i = 1, n)]) .or. any(pending /= MPI_REQUEST_NULL)) error stop 'MPI_Waitall'
    call MPI_Waitany(n, pending, i, MPI_STATUS_IGNORE, e)
    if (i /= MPI_UNDEFINED) error stop 'MPI_Waitany of nothing'
    call MPI_Waitall(-1, pending, MPI_STATUSES_IGNORE, e)
    if (e == MPI_SUCCESS) error stop 'a negative count'
  end subroutine

  subroutine datatypes
    integer :: number, both, types(2), integers(3), extent
    real(8) :: fraction
    integer(MPI_ADDRESS_KIND) :: places(2)
    number = rank + 3
    fraction = rank + 0.5d0
    call MPI_Get_address(number, places(1), e)
    call MPI_Get_address(fraction, places(2), e)
    call MPI_Type_create_struct(2, [1, 1], places, [MPI_INTEGER, MPI_DOUBLE_PRECISION], both, e)
    call MPI_Type_commit(both, e)
    call MPI_Bcast(MPI_BOTTOM, 1, both, 0, MPI_COMM_WORLD, e)
    if (number /= 3 .or. nint(2 * fraction) /= 1) error stop 'MPI_BOTTOM'
    call MPI_Type_get_contents(both, 3, 2, 2, integers, places, types, e)
    if (any(types /= [MPI_INTEGER, MPI_DOUBLE_PRECISION])) error stop 'MPI_Type_get_contents'
    call MPI_Type_free(both, e)
    call MPI_Type_hindexed(2, [1, 1], [-8, 16], MPI_INTEGER, both, e)
    call MPI_Type_extent(both, extent, e)
    if (extent /= 28) error stop 'the INTEGER addresses of MPI-1'
    call MPI_Type_free(both, e)
  end subroutine

  subroutine neighbors
    integer :: ring, request, got(2), i, types(ranks), all(ranks)
    call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.true.], .false., ring, e)
    call MPI_Neighbor_alltoallw_init([rank, rank], [1, 1], [0_8, 4_8], [MPI_INTEGER, MPI_INTEGER], &
      got, [1, 1], [0_8, 4_8], [MPI_INTEGER, MPI_INTEGER], ring, MPI_INFO_NULL, request, e)
    call MPI_Start(request, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    if (any(got /= modulo([rank - 1, rank + 1], ranks))) error stop 'MPI_Neighbor_alltoallw_init'
    call MPI_Request_free(request, e)
    call MPI_Comm_free(ring, e)
    types = MPI_INTEGER
    all = rank
    call MPI_Alltoallw(MPI_IN_PLACE, [0], [0], [0], all, [(1, i = 1, ranks)], [(4 * i, i = 0, ranks - 1)], types, MPI_COMM_WORLD, e)
    if (any(all /= [(i, i = 0, ranks - 1)])) error stop 'MPI_Alltoallw in place'
  end subroutine

  subroutine memory
    type(c_ptr) :: base
    integer, pointer :: cells(:)
    integer :: win, bytes
    integer(MPI_ADDRESS_KIND) :: value
    logical :: found
    call MPI_Win_allocate(8_8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, win, e)
    call c_f_pointer(base, cells, [2])
    call MPI_Win_fence(assert=0, win=win, ierror=e)
    call MPI_Put(rank, 1, MPI_INTEGER, mod(rank + 1, ranks), 1_8, 1, MPI_INTEGER, win, e)
    call MPI_Win_fence(0, win, e)
    if (cells(2) /= modulo(rank - 1, ranks)) error stop 'MPI_Put'
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, e)
    if (value /= 8) error stop 'MPI_WIN_SIZE'
    call MPI_Win_get_attr(win, MPI_WIN_BASE, value, found, e)
    if (value /= transfer(base, value)) error stop 'MPI_WIN_BASE'
    call MPI_Win_free(win, e)
    call MPI_Sizeof([(1d0, 2d0)], bytes, e)
    if (bytes /= 16) error stop 'MPI_Sizeof'
  end subroutine

  ! C sees Fortran's attributes through a pointer, and Fortran sees C's pointers as numbers.
  subroutine attributes
    interface
      integer(c_int) function c_get(comm, key, value, flag) bind(C, name='MPI_Comm_get_attr')
        import
        integer(c_intptr_t), value :: comm
        integer(c_int), value :: key
        type(c_ptr) :: value
        integer(c_int) :: flag
      end function
      integer(c_int) function c_set(comm, key, value) bind(C, name='MPI_Comm_set_attr')
        import
        integer(c_intptr_t), value :: comm, value
        integer(c_int), value :: key
      end function
    end interface
    integer :: key, copy, flag, small
    integer(MPI_ADDRESS_KIND) :: value
    integer(MPI_ADDRESS_KIND), pointer :: seen
    type(c_ptr) :: place
    logical :: found
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_8, e)
    call MPI_Comm_set_attr(MPI_COMM_SELF, key, 2_8**40, e)
    call MPI_Comm_dup(MPI_COMM_SELF, copy, e)
    e = c_get(int(copy, c_intptr_t), key, place, flag)
    call c_f_pointer(place, seen)
    if (flag /= 1 .or. seen /= 2_8**40) error stop 'an attribute of Fortran in C'
    e = c_set(int(copy, c_intptr_t), key, 4096_c_intptr_t)
    call MPI_Comm_get_attr(copy, key, value, found, e)
    if (value /= 4096) error stop 'an attribute of C in Fortran'
    call MPI_Attr_put(copy, key, -7, e)
    call MPI_Comm_get_attr(copy, key, value, found, e)
    call MPI_Attr_get(copy, key, small, found, e)
    if (value /= -7 .or. small /= -7) error stop 'an attribute of MPI-1'
    call MPI_Comm_free(copy, e)
  end subroutine

  subroutine compiler
    logical :: yes, no, known
    call MPI_Abi_get_fortran_booleans(4, yes, no, known, e)
    if (.not. (known .and. yes) .or. no) error stop 'MPI_Abi_get_fortran_booleans'
  end subroutine
end program
