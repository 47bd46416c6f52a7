! Calls every routine of module net on the rows in rows.bin, and writes results.bin as the C does.
program every_routine
#ifdef SINGLE
  use, intrinsic :: iso_fortran_env, only: wp => real32
#else
  use, intrinsic :: iso_fortran_env, only: wp => real64
#endif
  use net
  implicit none
  integer, parameter :: n = net_n_inputs, m = net_n_outputs
  real(wp), allocatable :: parameters(:), x(:, :), batch(:, :)
  real(wp) :: level, y(m, 9) = 0, dy_dx(m, n, 2), places(3)
  integer :: source, sink, bytes, rows, row

  open (newunit=source, file="rows.bin", access="stream")
  open (newunit=sink, file="results.bin", access="stream", status="replace")
  inquire (source, size=bytes)
  rows = (bytes / (storage_size(level) / 8) - 1 - net_n_parameters) / n
  allocate (parameters(net_n_parameters), x(n, rows), batch(m, rows))
  read (source) level, parameters, x
  call net_predict_batch(rows, x, batch)
  do row = 1, rows
    call net_predict(x(:, row), y(:, 1))
    call net_jacobian(x(:, row), y(:, 2), dy_dx(:, :, 1))
    call net_predict_with(parameters, x(:, row), y(:, 3))
    call net_jacobian_with(parameters, x(:, row), y(:, 4), dy_dx(:, :, 2))
    call net_spread(x(:, row), y(:, 5))
    places = net_outside(x(:, row)) - 1
    places(3) = net_novelty(x(:, row))
#ifdef INTERVAL
    call net_predict_interval(x(:, row), level, y(:, 6), y(:, 7))
#endif
#ifdef CURVE
    call net_curve_interval(x(:, row), level, y(:, 8), y(:, 9))
#endif
#ifdef CLASSIFIER
    places(2) = net_classify(x(:, row)) - 1
#endif
    write (sink) batch(:, row), y, transpose(dy_dx(:, :, 1)), transpose(dy_dx(:, :, 2)), places
  end do
end program
