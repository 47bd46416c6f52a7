// What the FMU computes: a system that samples its inputs at the start and after each interval, and
// holds its outputs in between. The importer's steps may have any lengths.
#include "plant.h"

// Where the parameters follow the inputs in x.
enum {
  u_before = plant_n_inputs,
  y_before = u_before + plant_n_inputs,
  interval = y_before + plant_n_outputs
};

// Of an interval. Times that are this near count as one, as the importer's clock is rounded.
static const double slack = 1e-3;

typedef struct {
  plant_state past;
  double held[plant_n_outputs];
  double start, taken;  // the time of the first sample, and the number of them so far
  int between;          // whether the next sample lies ahead, or is due now
} Memory;

static void sample(Memory *memory, const double *x) {
  if (memory->taken++ == 0) plant_hold(&memory->past, x + u_before, x + y_before);
  plant_step(&memory->past, x, memory->held);
}

// A sample that is due is only tried, since the importer may yet set other inputs for this time.
static void unit_outputs(const Memory *memory, const double *x, double *y) {
  Memory tried = *memory;
  if (!tried.between) sample(&tried, x);
  memcpy(y, tried.held, sizeof tried.held);
}

static const char *unit_slopes(const double *x, double *y, double *dy_dx) {
  return "this FMU provides no derivatives";
}

static const char *unit_advance(Memory *memory, const double *x, double time, double step) {
  if (!(x[interval] > 0)) return "the interval must be positive";
  if (memory->taken == 0) memory->start = time;
  const double begin = (time - memory->start) / x[interval], end = begin + step / x[interval];
  if (!(step >= 0 && isfinite(end))) return "a step must be finite, and go forwards";
  if (begin < memory->taken - 1 - slack) return "to go back in time, restore a saved state";
  while (memory->taken < end - slack || (memory->taken == 0 && step > 0)) sample(memory, x);
  memory->between = memory->taken > end + slack;
  return NULL;
}
