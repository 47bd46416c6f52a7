// Calls every routine of net.h on the rows in rows.bin, and writes what they give to results.bin.
#include <fenv.h>
#include <stdio.h>

#include "net.h"

#ifdef SINGLE
typedef float real;
#else
typedef double real;
#endif

enum { n = net_n_inputs, m = net_n_outputs, most_rows = 2000 };
static real level, parameters[net_n_parameters], x[most_rows * n], batch[most_rows * m];

int main(void) {
  FILE *in = fopen("rows.bin", "rb"), *out = fopen("results.bin", "wb");
  if (fread(&level, sizeof level, 1, in) != 1) return 1;
  if (fread(parameters, sizeof parameters, 1, in) != 1) return 1;
  const size_t rows = fread(x, n * sizeof(real), most_rows, in);
  feclearexcept(FE_ALL_EXCEPT);
  net_predict_batch(rows, x, batch);
  for (size_t row = 0; row < rows; ++row) {
    const real *here = x + row * n;
    real y[9][m] = {{0}}, dy_dx[2][m * n], places[3] = {0, 0, 0};
    net_predict(here, y[0]);
    net_jacobian(here, y[1], dy_dx[0]);
    net_predict_with(parameters, here, y[2]);
    net_jacobian_with(parameters, here, y[3], dy_dx[1]);
    net_spread(here, y[4]);
    places[0] = (real)net_outside(here);
    places[2] = net_novelty(here);
#ifdef INTERVAL
    net_predict_interval(here, level, y[5], y[6]);
#endif
#ifdef CURVE
    net_curve_interval(here, level, y[7], y[8]);
#endif
#ifdef CLASSIFIER
    places[1] = (real)net_classify(here);
#endif
    fwrite(batch + row * m, sizeof(real), m, out);
    fwrite(y, sizeof y, 1, out);
    fwrite(dy_dx, sizeof dy_dx, 1, out);
    fwrite(places, sizeof places, 1, out);
  }
#ifdef __FAST_MATH__
  feclearexcept(FE_ALL_EXCEPT);  // the compiler may then run an operation ahead of its guard
#endif
  return fclose(out) || fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
}
