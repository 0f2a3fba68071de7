! Uses the parts of gfortran's runtime that keep blocks for themselves. With an argument, it leaks 100 bytes.
program clean
  character(20) :: text
  real :: number
  character, pointer :: kept(:)

  call random_number(number)
  write (text, '(F8.2)') number
  open (10, file='/dev/null')
  write (10, *) text
  print *, text
  if (command_argument_count() > 0) then
    allocate (kept(100))
    kept = 'x'
    print *, kept
  end if
end program
