    integer, parameter :: lanes = $lanes, n = ${name}_n_inputs, m = ${name}_n_outputs
    real(wp) :: given(lanes, n), found(lanes, m + 1)
    integer(ip) :: signs(lanes)
    integer :: lane, i
    do row = 0, rows - lanes, lanes
      ! Each of these rows gets a SIMD lane. One that needs screening is done again on its own.
      signs = 0
      do i = 1, n
        !GCC$$ unroll 4
        do lane = 1, lanes
          given(lane, i) = x(i, row + lane)
          signs(lane) = ior(signs(lane), ${name}_size(${name}_x_limit(i)) - ${name}_size(given(lane, i)))
        end do
      end do
      do lane = 1, lanes
        if (signs(lane) < 0) given(lane, :) = 0
      end do
      call ${name}_predict_rows(given, found)
      do lane = 1, lanes
        y(:, row + lane) = found(lane, :m)
        if (signs(lane) < 0 .or. found(lane, m + 1) > 0) then
          call ${name}_predict(x(:, row + lane), y(:, row + lane))
        end if
      end do
    end do
