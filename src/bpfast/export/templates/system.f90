$description
!
! type(${name}_state) :: state
!     The past values that a step reads. It is yours to keep, and to copy.
! call ${name}_reset(state)
!     Puts the system at rest.
! call ${name}_step(state, u, y)
!     Gives the outputs y of the step whose inputs are u, and moves on to the next step.
! call ${name}_hold(state, u, y)
!     In place of a reset: the inputs and the outputs have had these values until now.
! call ${name}_observe(state, u, y)
!     In place of a step: moves on with outputs y that were measured.
!
! All reals are real$bits. Nothing here allocates, and each state is a system of its own. After a
! NaN, the outputs are NaN until a reset. Compile with -O3.

! First comes the model of one step. The system's own module is at the end.
$model
module $name
  use, intrinsic :: iso_fortran_env, only: wp => real$bits
  use $next, only: ${next}_predict
  implicit none
  private
  public :: ${name}_reset, ${name}_step, ${name}_hold, ${name}_observe
  public :: ${name}_u_rest, ${name}_y_rest

  integer, parameter, public :: ${name}_n_inputs = $n_inputs
  integer, parameter, public :: ${name}_n_outputs = $n_outputs
  integer, parameter, public :: ${name}_n_states = $n_states

  ! For each output and then each input, its past values, with the newest first.
  type, public :: ${name}_state
    real(wp) :: past(${name}_n_states)
  end type

$constants

contains

  pure subroutine ${name}_hold(state, u, y)
    type(${name}_state), intent(out) :: state
    real(wp), intent(in) :: u(${name}_n_inputs), y(${name}_n_outputs)
    $held
  end subroutine

  pure subroutine ${name}_reset(state)
    type(${name}_state), intent(out) :: state
    call ${name}_hold(state, ${name}_u_rest, ${name}_y_rest)
  end subroutine

  pure subroutine ${name}_observe(state, u, y)
    type(${name}_state), intent(inout) :: state
    real(wp), intent(in) :: u(${name}_n_inputs), y(${name}_n_outputs)
    integer :: k
    do k = ${name}_n_states, 2, -1
      state%past(k) = state%past(k - 1)
    end do
    $newest
  end subroutine

  recursive pure subroutine ${name}_step(state, u, y)
    type(${name}_state), intent(inout) :: state
    real(wp), intent(in) :: u(${name}_n_inputs)
    real(wp), intent(out) :: y(${name}_n_outputs)
    real(wp) :: x($n_lags)
    $read
    call ${next}_predict(x, y)
    call ${name}_observe(state, u, y)
  end subroutine
end module
