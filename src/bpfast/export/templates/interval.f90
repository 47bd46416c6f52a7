
  pure subroutine ${name}_$routine(x, level, low, high)
    real(wp), intent(in) :: x(${name}_n_inputs), level
    real(wp), intent(out) :: low(${name}_n_outputs), high(${name}_n_outputs)
    call ${name}_bounds(x, [level, $noisy], low, high)
  end subroutine
