! As exported.c. The module is compiled apart, so its procedures are not inlined here.
subroutine fortran(repeats, rows, x, y) bind(c)
  use, intrinsic :: iso_c_binding
  use net
  integer(c_int), value :: repeats, rows
  real(c_double) :: x(net_n_inputs, rows), y(net_n_outputs, rows)
  integer :: k, r
  do k = 1, repeats
    do r = 1, rows
      call net_predict(x(:, r), y(:, r))
    end do
  end do
end subroutine

subroutine fortran_batch(repeats, rows, x, y) bind(c)
  use, intrinsic :: iso_c_binding
  use net
  integer(c_int), value :: repeats, rows
  real(c_double) :: x(net_n_inputs, rows), y(net_n_outputs, rows)
  integer :: k
  do k = 1, repeats
    call net_predict_batch(rows, x, y)
  end do
end subroutine

subroutine fortran_jacobian(repeats, rows, x, y) bind(c)
  use, intrinsic :: iso_c_binding
  use net
  integer(c_int), value :: repeats, rows
  real(c_double) :: x(net_n_inputs, rows), y(net_n_outputs, rows)
  real(c_double) :: dy_dx(net_n_outputs, net_n_inputs)
  integer :: k, r
  do k = 1, repeats
    do r = 1, rows
      call net_jacobian(x(:, r), y(:, r), dy_dx)
    end do
  end do
end subroutine
