
static inline void ${name}_$routine(const $real *x, $real level, $real *low, $real *high) {
  const $real level_and_noise[2] = {level, $noisy};
  ${name}_bounds(x, level_and_noise, low, high);
}
