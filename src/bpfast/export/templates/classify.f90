
  ! The place in y of the likeliest class, or 0 where the probabilities are NaN.
  pure integer function ${name}_classify(x) result(best)
    real(wp), intent(in) :: x(${name}_n_inputs)
    real(wp) :: y(${name}_n_outputs)
    call ${name}_predict(x, y)
    best = 0
    if (.not. ${name}_is_nan(y(1))) best = maxloc(y, 1)
  end function
