! Writes a line to the file that is its argument, and then makes a fatal mistake in the middle of a statement that prints.
module halo
  use mpi_f08
contains
  integer function exchange()
    exchange = 0
    call MPI_Send(exchange, 1, MPI_INTEGER, 99, 0, MPI_COMM_WORLD)
  end function
end module

program mistake
  use halo
  character(4096) :: path
  call get_command_argument(1, path)
  call MPI_Init
  open (3, file=path)
  write (3, '(a)') 'last words'
  print *, exchange()
end program
