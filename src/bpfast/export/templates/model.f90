$description
!
! call ${name}_predict(x, y)
! call ${name}_jacobian(x, y, dy_dx)
!     dy_dx(o, i) is the derivative of y(o) by x(i).
! call ${name}_predict_batch(rows, x, y)
!     x(n_inputs, rows) and y(n_outputs, rows).
! call ${name}_spread(x, spread)
!     For each output, the standard deviation of the committee's members.
! ${name}_novelty(x)
!     At most 1 for inputs like the training rows, in their combination too.
$intervals_note
! ${name}_outside(x)
!     The first input that is outside its training range, or is NaN and may not be a gap; or 0.
! call ${name}_predict_with(parameters, x, y)
! call ${name}_jacobian_with(parameters, x, y, dy_dx)
!     The same from retrained parameters, laid out as the built-in ones below.
!
! All reals are real$bits. Nothing here allocates or keeps state, so any number of threads may call
! it. Such a NaN, or an input that is not positive under a log transform, gives NaN.
! Compile with -O3.
module $name
  use, intrinsic :: iso_fortran_env, only: wp => real$bits, ip => int$bits
  implicit none
  private
  public :: ${name}_predict, ${name}_jacobian, ${name}_predict_batch, ${name}_spread
  public :: ${name}_outside, ${name}_predict_with, ${name}_jacobian_with
  public :: ${name}_parameters, ${name}_x_low, ${name}_x_high
  public :: ${name}_novelty$more_public

  integer, parameter, public :: ${name}_n_inputs = $n_inputs
  integer, parameter, public :: ${name}_n_outputs = $n_outputs
  integer, parameter, public :: ${name}_n_weights = $n_weights
  integer, parameter, public :: ${name}_n_parameters = $n_parameters

  ! The parameters are the weights, by member, layer and unit, with each unit's bias last and any
  ! direct links after a member's last layer; then each encoding's offsets and scales; then the
  ! outputs'; then any bounds and gap fills. A net sees (transform(value) - offset) / scale.$parameters_note
$constants

contains

  ! As integers, sizes keep their order, with NaN above infinity. Comparing them so raises no
  ! exception, and survives -ffast-math.
  elemental integer(ip) function ${name}_size(value) result(bits)
    real(wp), intent(in) :: value
    bits = iand(transfer(value, 0_ip), huge(0_ip))
  end function

  elemental logical function ${name}_is_nan(value) result(found)
    real(wp), intent(in) :: value
    found = ${name}_size(value) > ${infinity_bits}_ip
  end function

  pure logical function ${name}_beyond(x, limits) result(found)
    real(wp), intent(in) :: x(${name}_n_inputs), limits(${name}_n_inputs)
    integer(ip) :: signs
    integer :: j
    signs = 0
    !GCC$$ unroll 4
    do j = 1, ${name}_n_inputs
      signs = ior(signs, ${name}_size(limits(j)) - ${name}_size(x(j)))
    end do
    found = signs < 0
  end function

$routines

  recursive pure subroutine ${name}_predict_batch(rows, x, y)
    integer, intent(in) :: rows
    real(wp), intent(in) :: x(${name}_n_inputs, rows)
    real(wp), intent(out) :: y(${name}_n_outputs, rows)
    integer :: row
$batch    do row = $first_alone, rows
      call ${name}_predict(x(:, row), y(:, row))
    end do
  end subroutine

  pure real(wp) function ${name}_novelty(x) result(found)
    real(wp), intent(in) :: x(${name}_n_inputs)
    real(wp) :: y(1)
    call ${name}_distance(x, y)
    found = y(1)
  end function
$intervals$codes
  pure integer function ${name}_outside(x) result(i)
    real(wp), intent(in) :: x(${name}_n_inputs)
    do i = 1, ${name}_n_inputs
      if (${name}_$is_gap) then
        if (${name}_x_gaps(i) < 1) return
      else if (x(i) < ${name}_x_low(i) .or. x(i) > ${name}_x_high(i)) then
        return
      end if
    end do
    i = 0
  end function
$classify
end module
