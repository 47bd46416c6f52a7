// Each function but the last makes one call for every row. The calls are not inlined into the loop,
// so that no contender is vectorised across rows.
#include "net.h"

#define ONE_CALL __attribute__((noipa)) static void

ONE_CALL predict(const double *x, double *y) { net_predict(x, y); }
ONE_CALL jacobian(const double *x, double *y, double *dy_dx) { net_jacobian(x, y, dy_dx); }
ONE_CALL predict_with(const double *p, const double *x, double *y) { net_predict_with(p, x, y); }

void c(int repeats, int rows, const double *x, double *y) {
  while (repeats--)
    for (int r = 0; r < rows; ++r) predict(x + r * net_n_inputs, y + r * net_n_outputs);
}

void c_jacobian(int repeats, int rows, const double *x, double *y) {
  double dy_dx[net_n_outputs * net_n_inputs];
  while (repeats--)
    for (int r = 0; r < rows; ++r) jacobian(x + r * net_n_inputs, y + r * net_n_outputs, dy_dx);
}

void c_with(int repeats, int rows, const double *x, double *y) {
  while (repeats--)
    for (int r = 0; r < rows; ++r)
      predict_with(net_parameters, x + r * net_n_inputs, y + r * net_n_outputs);
}

__attribute__((noipa)) static void batch(size_t rows, const double *x, double *y) {
  net_predict_batch(rows, x, y);
}

void c_batch(int repeats, int rows, const double *x, double *y) {
  while (repeats--) batch(rows, x, y);
}
