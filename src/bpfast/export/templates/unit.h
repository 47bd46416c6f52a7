// What the FMU computes: outputs that follow the inputs at once.
#include "net.h"

typedef char Memory;  // it needs none

static void unit_outputs(const Memory *memory, const double *x, double *y) { net_predict(x, y); }

static const char *unit_slopes(const double *x, double *y, double *dy_dx) {
  net_jacobian(x, y, dy_dx);
  return NULL;
}

static const char *unit_advance(Memory *memory, const double *x, double time, double step) {
  return NULL;
}
