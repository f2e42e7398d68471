! Array sections that are not contiguous, through mpi_f08. Fortran's own assignments give the expected results.
program sections
  use mpi_f08
  implicit none
  integer, asynchronous :: a(7, 5, 4), b(7, 5, 4)
  integer :: want(7, 5, 4), rank, ranks, left, right

  call MPI_Init
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  call every_count
  call other_datatypes
  call components
  call temporaries
  call collectives
  call windows
  call refusals
  call MPI_Finalize
  if (rank == 0) print '(a)', 'ok'

contains

  function data_of(owner)
    integer, intent(in) :: owner
    integer :: data_of(7, 5, 4), i
    data_of = reshape([(1000 * owner + i, i = 1, size(a))], shape(a))
  end function

  subroutine reset
    a = data_of(rank)
    b = -1
    want = -1
  end subroutine

  ! expect has the first count elements of a section of the left rank's a arrive in another section of b.
  subroutine expect(count, what)
    integer, intent(in) :: count
    character(*), intent(in) :: what
    integer :: sent(7, 5, 4), flat(24)
    sent = data_of(left)
    flat = reshape(sent(7:1:-2, 2:4, 1:4:3), [24])
    flat(count + 1:) = -1
    want(2:3, 1:5:2, :) = reshape(flat, [2, 3, 4])
    if (any(b /= want)) error stop what
  end subroutine

  subroutine every_count
    type(MPI_Request) :: requests(2)
    type(MPI_Status) :: statuses(2)
    integer :: count
    integer(MPI_COUNT_KIND) :: got
    do count = 0, 24
      call reset
      call MPI_Irecv(b(2:3, 1:5:2, :), 24, MPI_INTEGER, left, 0, MPI_COMM_WORLD, requests(1))
      call MPI_Isend(a(7:1:-2, 2:4, 1:4:3), int(count, MPI_COUNT_KIND), MPI_INTEGER, right, 0, MPI_COMM_WORLD, requests(2))
      call MPI_Waitall(2, requests, statuses)
      call expect(count, 'a part of a section')
      call MPI_Get_count(statuses(1), MPI_INTEGER, got)
      if (got /= count .or. any(requests /= MPI_REQUEST_NULL)) error stop 'the status of a section'
    end do
  end subroutine

  subroutine other_datatypes
    type(MPI_Request) :: requests(2)
    call reset
    call MPI_Sendrecv(a(7:1:-2, 2:4, 1:4:3), 44, MPI_BYTE, right, 0, b(2:3, 1:5:2, :), 96, MPI_BYTE, left, 0, &
      MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call expect(11, 'a datatype that is smaller than an element')
    call reset
    call MPI_Irecv(b(2:3, 1:5:2, :), 12, MPI_2INTEGER, left, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(a(7:1:-2, 2:4, 1:4:3), 5, MPI_2INTEGER, right, 0, MPI_COMM_WORLD, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call expect(10, 'a datatype that is larger than an element')
  end subroutine

  subroutine components
    type particle
      integer :: id
      real(8) :: x
    end type
    type(particle), target :: particles(3)
    integer, pointer :: ids(:)
    character(3) :: words(4)
    particles = [particle(rank, 1), particle(rank + 1, 2), particle(rank + 2, 3)]
    call MPI_Bcast(particles%id, 3, MPI_INTEGER, 0, MPI_COMM_WORLD)
    if (any(particles%id /= [0, 1, 2]) .or. any(nint(particles%x) /= [1, 2, 3])) error stop 'a component of an array'
    ids => particles%id
    call add_up(ids)
    if (any(particles%id /= ranks * [0, 1, 2]) .or. any(nint(particles%x) /= [1, 2, 3])) error stop 'a pointer to components'
    words = merge('abc', 'xyz', rank == 0)
    call MPI_Bcast(words(::2), 6, MPI_CHARACTER, 0, MPI_COMM_WORLD)
    if (any(words(::2) /= 'abc') .or. rank > 0 .and. any(words(2::2) /= 'xyz')) error stop 'a section of strings'
  end subroutine

  subroutine add_up(numbers)
    integer, pointer, intent(in) :: numbers(:)
    call MPI_Allreduce(MPI_IN_PLACE, numbers, size(numbers), MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  end subroutine

  ! The compiler or its library makes the descriptors of these.
  subroutine temporaries
    type holder
      integer, allocatable :: values(:, :)
    end type
    type(holder) :: held
    integer, allocatable :: assigned(:), cloned(:), moved(:)
    call reset
    assigned = pack(a, a > 0)
    allocate (cloned, source=assigned)
    call move_alloc(cloned, moved)
    held = holder(matmul(a(:, :, 1), transpose(a(:, :, 2))))
    call arrives(assigned, assigned)
    call arrives(moved, moved)
    call arrives(held%values, [held%values])
    call arrives(pack(a, a > 0), assigned)
    call arrives(cshift(assigned, 1), cshift(assigned, 1))
    call arrives(transpose(a(:, :, 1)), [transpose(a(:, :, 1))])
    call arrives(spread(assigned(1:2), 2, 2), [assigned(1:2), assigned(1:2)])
    call arrives(data_of(2), [data_of(2)])
  end subroutine

  subroutine arrives(buffer, values)
    integer, intent(in) :: buffer(..), values(:)
    integer :: got(size(values))
    call MPI_Sendrecv(buffer, size(got), MPI_INTEGER, 0, 0, got, size(got), MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    if (any(got /= values)) error stop 'an array that the compiler has made'
  end subroutine

  subroutine collectives
    type(MPI_Request) :: requests(2)
    integer :: round, i
    logical :: done
    call reset
    call MPI_Allgather(a(3, 1:2, 1), 2, MPI_INTEGER, b(1:3:2, 1, 1:ranks), 2, MPI_INTEGER, MPI_COMM_WORLD)
    want(1, 1, 1:ranks) = [(1000 * i + 3, i = 0, ranks - 1)]
    want(3, 1, 1:ranks) = want(1, 1, 1:ranks) + 7
    if (any(b /= want)) error stop 'MPI_Allgather'

    call reset
    call MPI_Iallreduce(a(1, :, :), b(2, :, :), 20, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD, requests(1))
    call MPI_Iallreduce(a(3, :, :), b(4, :, :), 20, MPI_INTEGER, MPI_MAX, MPI_COMM_SELF, requests(2))
    done = .false.
    do while (.not. done)
      call MPI_Testall(2, requests, done, MPI_STATUSES_IGNORE)
    end do
    want(2, :, :) = a(1, :, :) + 1000 * (ranks - 1 - rank)
    want(4, :, :) = a(3, :, :)
    if (any(b /= want)) error stop 'MPI_Iallreduce'

    call MPI_Allreduce_init(MPI_IN_PLACE, b(5, :, 2), 5, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, requests(1))
    do round = 1, 3
      b(5, :, 2) = round
      call MPI_Start(requests(1))
      call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
      if (any(b(5, :, 2) /= round * ranks)) error stop 'MPI_Allreduce_init'
    end do
    b = 0
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call MPI_Request_free(requests(1))
    if (any(b /= 0)) error stop 'an inactive request wrote to its buffer'
  end subroutine

  subroutine windows
    type(MPI_Win) :: win
    integer, asynchronous :: exposed(24)
    integer :: e
    call reset
    call MPI_Win_create(exposed, 96_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_fence(0, win)
    call MPI_Put(a(7:1:-2, 2:4, 1:4:3), 24, MPI_INTEGER, rank, 0_MPI_ADDRESS_KIND, 24, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    call MPI_Get(b(2:3, 1:5:2, :), 24, MPI_INTEGER, left, 0_MPI_ADDRESS_KIND, 24, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    call expect(24, 'MPI_Put and MPI_Get')
    call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
    call MPI_Get(b(1, :, 1), 2, MPI_2INTEGER, left, 0_MPI_ADDRESS_KIND, 2, MPI_2INTEGER, win, e)
    call refused(e, 'MPI_Get: the array section is not contiguous')
    call MPI_Win_free(win)
  end subroutine

  subroutine refusals
    type(MPI_Win) :: win
    integer :: e
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
    call MPI_Send(a(1, :, 1), 6, MPI_INTEGER, right, 0, MPI_COMM_WORLD, e)
    call refused(e, 'MPI_Send: the count and the datatype reach beyond the array section')
    call MPI_Win_create(a(1, :, 1), 20_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, e)
    call refused(e, 'MPI_Win_create: the buffer must be contiguous')
    call MPI_Buffer_attach(a(1, :, 1), 20, e)
    call refused(e, 'MPI_Buffer_attach: the buffer must be contiguous')
  end subroutine

  subroutine refused(code, cause)
    integer, intent(in) :: code
    character(*), intent(in) :: cause
    character(MPI_MAX_ERROR_STRING) :: text
    integer :: class, length
    call MPI_Error_class(code, class)
    call MPI_Error_string(code, text, length)
    if (class /= MPI_ERR_BUFFER .or. index(text, cause) == 0) error stop text
  end subroutine
end program
