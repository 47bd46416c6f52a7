// What the FMU computes.
#include "net.h"

static void unit_outputs(const double *x, double *y) { net_predict(x, y); }
static void unit_slopes(const double *x, double *y, double *dy_dx) { net_jacobian(x, y, dy_dx); }
