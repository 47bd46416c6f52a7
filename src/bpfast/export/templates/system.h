$description
//
// ${name}_state state;
//     The past values that a step reads. It is yours to keep, and to copy.
// ${name}_reset(&state)
//     Puts the system at rest.
// ${name}_step(&state, u, y)
//     Gives the outputs y of the step whose inputs are u, and moves on to the next step.
// ${name}_hold(&state, u, y)
//     In place of a reset: the inputs and the outputs have had these values until now.
// ${name}_observe(&state, u, y)
//     In place of a step: moves on with outputs y that were measured.
//
// Nothing here allocates, and each state is a system of its own. After a NaN, the outputs are NaN
// until a reset. Compile with -O3; link with -lm.
#ifndef $guard
#define $guard

// First comes the model of one step. The system's own routines are at the end.
$model
enum {
  ${name}_n_inputs = $n_inputs,
  ${name}_n_outputs = $n_outputs,
  ${name}_n_states = $n_states
};

// For each output and then each input, its past values, with the newest first.
typedef struct {
  $real past[${name}_n_states];
} ${name}_state;

$constants

static inline void ${name}_hold(${name}_state *state, const $real *u, const $real *y) {
  $held
}

static inline void ${name}_reset(${name}_state *state) {
  ${name}_hold(state, ${name}_u_rest, ${name}_y_rest);
}

static inline void ${name}_observe(${name}_state *state, const $real *u, const $real *y) {
  for (int k = ${name}_n_states - 1; k > 0; --k) state->past[k] = state->past[k - 1];
  $newest
}

static inline void ${name}_step(${name}_state *state, const $real *u, $real *y) {
  $real x[$n_lags], own[${name}_n_outputs];  // y may share u's memory
  $read
  ${next}_predict(x, own);
  ${name}_observe(state, u, own);
  memcpy(y, own, sizeof own);
}

#endif
