
  ! Whether x(i) is NaN or a code. The table has pairs of an input, from 0, and one of its codes.
  pure logical function ${name}_is_gap(x, i) result(found)
    real(wp), intent(in) :: x(${name}_n_inputs)
    integer, intent(in) :: i
    integer :: k
    found = ${name}_is_nan(x(i))
    do k = 2, 2 * $n_codes, 2
      if (found) return
      if (nint(${name}_x_codes(k - 1)) + 1 /= i) cycle
      found = x(i) >= ${name}_x_codes(k) .and. x(i) <= ${name}_x_codes(k)
    end do
  end function
