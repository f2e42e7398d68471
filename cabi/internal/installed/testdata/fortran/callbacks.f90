! The callbacks of mpi_f08, and a profiler's replacement of a procedure.
module handlers
  use mpi_f08
  use, intrinsic :: iso_c_binding
  implicit none
  integer :: raised = MPI_SUCCESS, barriers = 0
contains
  subroutine note_error(comm, code)
    type(MPI_Comm) :: comm
    integer :: code
    if (comm == MPI_COMM_WORLD) call MPI_Error_class(code, raised)
  end subroutine

  subroutine multiply(in, inout, n, datatype)
    type(c_ptr), value :: in, inout
    integer(MPI_COUNT_KIND) :: n
    type(MPI_Datatype) :: datatype
    integer, pointer :: x(:), y(:)
    if (datatype /= MPI_INTEGER) error stop 'the datatype of a reduction'
    call c_f_pointer(in, x, [n])
    call c_f_pointer(inout, y, [n])
    y = x * y
  end subroutine

  subroutine query(state, status, e)
    integer(MPI_ADDRESS_KIND) :: state
    type(MPI_Status) :: status
    integer :: e
    status%MPI_TAG = int(state)
    e = MPI_SUCCESS
  end subroutine

  subroutine release(state, e)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: e
    state = 0
    e = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, complete, e)
    integer(MPI_ADDRESS_KIND) :: state
    logical :: complete
    integer :: e
    if (.not. complete) state = state + 1
    e = MPI_SUCCESS
  end subroutine

  subroutine add_on_writing(user, datatype, count, file, position, state, e)
    type(c_ptr), value :: user, file
    type(MPI_Datatype) :: datatype
    integer :: count, e
    integer(MPI_OFFSET_KIND) :: position
    integer(MPI_ADDRESS_KIND) :: state
    integer, pointer :: from(:), to(:)
    call c_f_pointer(user, from, [position + count])
    call c_f_pointer(file, to, [count])
    to = from(position + 1:) + int(state)
    e = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER)
  end subroutine

  subroutine four_bytes(datatype, extent, state, e)
    type(MPI_Datatype) :: datatype
    integer(MPI_ADDRESS_KIND) :: extent, state
    integer :: e
    extent = 4
    e = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER .and. state == 100)
  end subroutine
end module

subroutine MPI_Barrier_f08(comm, ierror)
  use handlers, only: MPI_Comm, PMPI_Barrier, barriers
  type(MPI_Comm), intent(in) :: comm
  integer, optional, intent(out) :: ierror
  barriers = barriers + 1
  call PMPI_Barrier(comm, ierror)
end subroutine

program callbacks
  use handlers
  implicit none
  type(MPI_Errhandler) :: handler
  type(MPI_Op) :: op
  type(MPI_Request) :: request
  type(MPI_Status) :: status
  type(MPI_File) :: file
  type(c_ptr) :: detached
  integer(MPI_ADDRESS_KIND), target :: state
  integer :: rank, ranks, numbers(2), bytes
  character(4096) :: folder

  call MPI_Init
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)

  call MPI_Barrier(MPI_COMM_WORLD)
  if (barriers /= 1) error stop 'the profiler was not called'

  call MPI_Comm_create_errhandler(note_error, handler)
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler)
  call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, MPI_COMM_WORLD)
  if (raised /= MPI_ERR_RANK) error stop 'the error handler'

  call MPI_Op_create_c(multiply, .true., op)
  call MPI_Allreduce([2, 3], numbers, 2, MPI_INTEGER, op, MPI_COMM_WORLD)
  if (any(numbers /= [2, 3]**ranks)) error stop 'the reduction'

  state = 16
  call MPI_Grequest_start(query, release, cancel, state, request)
  call MPI_Cancel(request)
  call MPI_Grequest_complete(request)
  call MPI_Wait(request, status)
  if (status%MPI_TAG /= 17 .or. state /= 0) error stop 'the generalized request'

  call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0)
  call MPI_Buffer_detach(detached, bytes)
  if (.not. c_associated(detached, c_loc(MPI_BUFFER_AUTOMATIC))) error stop 'MPI_Buffer_detach'

  call get_command_argument(1, folder)
  call MPI_Register_datarep('plus', MPI_CONVERSION_FN_NULL, add_on_writing, four_bytes, 100_MPI_ADDRESS_KIND)
  call MPI_File_open(MPI_COMM_WORLD, trim(folder) // '/numbers  ', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
  call MPI_File_set_view(file, 8_MPI_OFFSET_KIND * rank, MPI_INTEGER, MPI_INTEGER, 'plus', MPI_INFO_NULL)
  call MPI_File_write(file, [rank, 1], 2, MPI_INTEGER, MPI_STATUS_IGNORE)
  call MPI_File_read_at(file, 0_MPI_OFFSET_KIND, numbers, 2, MPI_INTEGER, MPI_STATUS_IGNORE)
  if (any(numbers /= [rank, 1] + 100)) error stop 'the representation'
  call MPI_File_close(file)

  call MPI_Finalize
  if (rank == 0) print '(a)', 'ok'
end program
