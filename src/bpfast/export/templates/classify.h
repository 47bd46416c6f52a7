
// The place in y of the likeliest class, or -1 where the probabilities are NaN.
static inline int ${name}_classify(const $real *x) {
  $real y[${name}_n_outputs];
  int best = 0;
  ${name}_predict(x, y);
  if (${name}_is_nan(y[0])) return -1;
  for (int o = 1; o < ${name}_n_outputs; ++o) {
    if (y[o] > y[best]) best = o;
  }
  return best;
}
