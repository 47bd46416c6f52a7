$description
//
// ${name}_predict(x, y)
// ${name}_jacobian(x, y, dy_dx)
//     dy_dx[o * n_inputs + i] is the derivative of y[o] by x[i].
// ${name}_predict_batch(rows, x, y)
//     x[row * n_inputs + i] and y[row * n_outputs + o].
// ${name}_spread(x, spread)
//     For each output, the standard deviation of the committee's members.
// ${name}_novelty(x)
//     At most 1 for inputs like the training rows, in their combination too.
$intervals_note
// ${name}_outside(x)
//     The first input that is outside its training range, or is NaN and may not be a gap; or -1.
// ${name}_predict_with(parameters, x, y), ${name}_jacobian_with(parameters, x, y, dy_dx)
//     The same from retrained parameters, laid out as the built-in ones below.
//
// Nothing here allocates or keeps state, so any number of threads may call it. Such a NaN, or an
// input that is not positive under a log transform, gives NaN. Compile with -O3; link with -lm.
#ifndef $guard
#define $guard

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef BPFAST_ALIGNED
// GCC vectorises a short loop badly if it has first unrolled it completely.
#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__) && !defined(__INTEL_COMPILER) && \
    !defined(__NVCOMPILER) && !defined(__CUDACC__)
#define BPFAST_PRAGMA(text) _Pragma(#text)
#define BPFAST_TURNS(count) BPFAST_PRAGMA(GCC unroll count)
#else
#define BPFAST_TURNS(count)
#endif
#if defined(__GNUC__)
#define BPFAST_ALIGNED __attribute__((aligned(64)))
#else
#define BPFAST_ALIGNED
#endif
#endif

enum {
  ${name}_n_inputs = $n_inputs,
  ${name}_n_outputs = $n_outputs,
  ${name}_n_members = $n_members,
  ${name}_n_weights = $n_weights,
  ${name}_n_parameters = $n_parameters
};

// The parameters are the weights, by member, layer and unit, with each unit's bias last and any
// direct links after a member's last layer; then each encoding's offsets and scales; then the
// outputs'; then any bounds and gap fills. A net sees (transform(value) - offset) / scale.$parameters_note
$constants
$structure
static inline $real ${name}_at_least($real a, $real low) { return low > a ? low : a; }
static inline $real ${name}_at_most($real a, $real high) { return high < a ? high : a; }
static inline $real ${name}_clamp($real a, $real size) {
  const $real edge = copysign$f(size, a);
  return fabs$f(a) > size ? edge : a;
}
static inline $real ${name}_if_less($real a, $real b, $real then, $real otherwise) {
  return a < b ? then : otherwise;
}

static inline $real ${name}_round($real a) { return ($real)(int32_t)(a + copysign$f(0.5$f, a)); }
static inline $real ${name}_power_of_two($real n) {
  const uint${bits}_t bits = (uint${bits}_t)((int32_t)n + $bias) << $fraction_bits;
  memcpy(&n, &bits, sizeof n);
  return n;
}
static inline $real ${name}_exponent($real a) {
  uint${bits}_t bits;
  memcpy(&bits, &a, sizeof bits);
  return ($real)((int32_t)(bits >> $fraction_bits) - $bias);
}

// As integers, sizes keep their order, with NaN above infinity. Comparing them so raises no
// exception, and survives -ffast-math.
static inline int${bits}_t ${name}_size($real value) {
  uint${bits}_t bits;
  memcpy(&bits, &value, sizeof bits);
  return (int${bits}_t)(bits & (~(uint${bits}_t)0 >> 1));
}

static inline int ${name}_is_nan($real value) { return ${name}_size(value) > $infinity_bits; }

static inline int ${name}_beyond(const $real *x, const $real *limits) {
  int${bits}_t signs = 0;
  BPFAST_TURNS(4) for (int j = 0; j < ${name}_n_inputs; ++j) {
    signs |= ${name}_size(limits[j]) - ${name}_size(x[j]);
  }
  return signs < 0;
}

$routines

static inline void ${name}_predict_batch(size_t rows, const $real *x, $real *y) {
$batch  for (size_t row = 0; row < rows; ++row) {
    ${name}_predict(x + row * ${name}_n_inputs, y + row * ${name}_n_outputs);
  }
}

static inline $real ${name}_novelty(const $real *x) {
  $real novelty;
  ${name}_distance(x, &novelty);
  return novelty;
}
$intervals$codes
static inline int ${name}_outside(const $real *x) {
  for (int i = 0; i < ${name}_n_inputs; ++i) {
    if (${name}_$is_gap) {
      if (${name}_x_gaps[i] < 1) return i;
    } else if (x[i] < ${name}_x_low[i] || x[i] > ${name}_x_high[i]) {
      return i;
    }
  }
  return -1;
}
$classify
#endif
