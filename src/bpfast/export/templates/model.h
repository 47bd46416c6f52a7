$description
//
// ${name}_predict(x, y)
// ${name}_jacobian(x, y, dy_dx)
//     dy_dx[o * n_inputs + i] is the derivative of y[o] by x[i].
// ${name}_predict_batch(rows, x, y)
//     x[row * n_inputs + i] and y[row * n_outputs + o].
// ${name}_spread(x, spread)
//     For each output, the standard deviation of the committee's members.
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

// For each member, n_layers + 1 sizes: inputs, hidden layers, outputs.
static const int ${name}_n_layers[] = {$n_layers};
static const int ${name}_sizes[] = {$sizes};
// For each member: $activation_codes.
static const int ${name}_activations[] = {$activations};
static const int ${name}_output_activations[] = {$output_activations};
// For each member: whether it has direct links, its encoding, and its share of each output.
static const int ${name}_direct[] = {$direct};
static const int ${name}_encoding_of[] = {$encoding_of};
static const double ${name}_member_shares[] = {$member_shares};
// The features of each encoding, and then of the outputs. Each has its column; its transform
// ($transform_codes); and the places in the parameters of its offset, scale, lower bound,
// upper bound and gap fill, or -1 for those that it lacks.
static const int ${name}_n_features[] = {$n_features};
static const int ${name}_features[] = {
  $features};
$extra_tables
// The parameters are the weights, by member, layer and unit, with each unit's bias last and any
// direct links after a member's last layer; then each encoding's offsets and scales; then the
// outputs'; then any bounds and gap fills. A net sees (transform(value) - offset) / scale.$parameters_note
$constants

// All that bpfast::Net needs to go on training this model.
struct ${name}_description {
  int n_inputs, n_members, n_encodings, n_parameters;
  const int *n_layers, *sizes, *activations, *output_activations, *direct, *encoding_of;
  const int *n_features, *features;
  const double *shares, *x_gaps, *parameters;$extra_fields
};

static inline struct ${name}_description ${name}_describe(void) {
  const struct ${name}_description description = {
      ${name}_n_inputs, ${name}_n_members, $n_encodings, ${name}_n_parameters,
      ${name}_n_layers, ${name}_sizes, ${name}_activations, ${name}_output_activations,
      ${name}_direct, ${name}_encoding_of, ${name}_n_features, ${name}_features,
      ${name}_member_shares, ${name}_x_gaps, ${name}_parameters$extra_values};
  return description;
}

static inline double ${name}_at_least(double a, double low) { return low > a ? low : a; }
static inline double ${name}_at_most(double a, double high) { return high < a ? high : a; }
static inline double ${name}_clamp(double a, double size) {
  const double edge = copysign(size, a);
  return fabs(a) > size ? edge : a;
}
static inline double ${name}_if_less(double a, double b, double then, double otherwise) {
  return a < b ? then : otherwise;
}

static inline double ${name}_round(double a) { return (double)(int32_t)(a + copysign(0.5, a)); }
static inline double ${name}_power_of_two(double n) {
  int64_t bits = (int64_t)((int32_t)n + 1023) << 52;
  memcpy(&n, &bits, sizeof n);
  return n;
}
static inline double ${name}_exponent(double a) {
  uint64_t bits;
  memcpy(&bits, &a, sizeof bits);
  return (double)((int32_t)(bits >> 52) - 1023);
}

// As integers, sizes keep their order, with NaN above infinity. Comparing them so raises no
// exception, and survives -ffast-math.
static inline int64_t ${name}_size(double value) {
  int64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits & INT64_C(0x7fffffffffffffff);
}

static inline int ${name}_is_nan(double value) {
  return ${name}_size(value) > INT64_C(0x7ff0000000000000);
}

static inline int ${name}_beyond(const double *x, const double *limits) {
  int64_t signs = 0;
  BPFAST_TURNS(4) for (int j = 0; j < ${name}_n_inputs; ++j) {
    signs |= ${name}_size(limits[j]) - ${name}_size(x[j]);
  }
  return signs < 0;
}

$routines

static inline void ${name}_predict_batch(size_t rows, const double *x, double *y) {
  for (size_t row = 0; row < rows; ++row) {
    ${name}_predict(x + row * ${name}_n_inputs, y + row * ${name}_n_outputs);
  }
}
$codes
static inline int ${name}_outside(const double *x) {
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
