
// Whether x[i] is NaN or a code. The table has pairs of an input and one of its codes.
static inline int ${name}_is_gap(const $real *x, int i) {
  if (${name}_is_nan(x[i])) return 1;
  for (int k = 0; k < $n_codes; ++k) {
    const $real *pair = ${name}_x_codes + 2 * k;
    if ((int)pair[0] == i && x[i] >= pair[1] && x[i] <= pair[1]) return 1;
  }
  return 0;
}
