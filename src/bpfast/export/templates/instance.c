// Written by bpfast: the functions of FMI $version around unit.h. The importer supplies the standard's
// headers. To link several FMUs into one program, give each its own FMI${version}_FUNCTION_PREFIX.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fmi${version}Functions.h"
#include "unit.h"

typedef fmi${version}Status Status;
typedef fmi${version}ValueReference Reference;  // the inputs count from 0, and the outputs follow

// Parameters count as inputs here.
enum { n_inputs = $n_inputs, n_outputs = $n_outputs };
static const char token[] = "$token";
static const double starts[n_inputs] = {
  $starts};

// All that an importer may save and restore.
typedef struct {
  double time, x[n_inputs];
  Memory memory;
} State;

typedef struct {
  State state;
  double y[n_outputs], dy_dx[n_outputs * n_inputs];
  int has_outputs, has_slopes;  // for the present inputs
  void *environment;
  void (*logger)(void);
  char name[256];
} Instance;

static Status report(Instance *self, Status status, const char *message);

static Status restore(Instance *self, const State *state) {
  self->state = *state;
  self->has_outputs = self->has_slopes = 0;
  return fmi${version}OK;
}

Status fmi${version}Reset($handle instance) {
  State first = {0};
  memcpy(first.x, starts, sizeof starts);
  return restore(instance, &first);
}

static Instance *instantiate(const char *name, const char *given_token, void *environment,
                             void (*logger)(void)) {
  Instance *self = calloc(1, sizeof *self);
  if (!self) return NULL;
  if (name) strncpy(self->name, name, sizeof self->name - 1);
  self->environment = environment;
  self->logger = logger;
  if (!given_token || strcmp(given_token, token)) {
    report(self, fmi${version}Error, "modelDescription.xml belongs to another model");
    free(self);
    return NULL;
  }
  fmi${version}Reset(self);
  return self;
}

void fmi${version}FreeInstance($handle instance) { free(instance); }

// Importers set inputs one by one and try wild ones, so a NaN must not end the simulation.
static Status warn_of_nan(Instance *self) {
  if (!isnan(self->y[0])) return fmi${version}OK;
  return report(self, fmi${version}Warning, "the outputs are NaN: an input is missing, or not positive");
}

static int all_among(const Reference *references, size_t count, size_t first, size_t number) {
  for (size_t k = 0; k < count; ++k) {
    if (references[k] < first || references[k] >= first + number) return 0;
  }
  return 1;
}

Status fmi${version}Set$real($handle instance, const Reference references[], size_t count,
    const double values[]$and_count) {
  Instance *self = instance;
  if (!all_among(references, count, 0, n_inputs)) {
    return report(self, fmi${version}Error, "only inputs and parameters can be set");
  }
  for (size_t k = 0; k < count; ++k) self->state.x[references[k]] = values[k];
  self->has_outputs = self->has_slopes = 0;
  return fmi${version}OK;
}

Status fmi${version}Get$real($handle instance, const Reference references[], size_t count,
    double values[]$and_count) {
  Instance *self = instance;
  Status status = fmi${version}OK;
  const size_t has_time = $version > 2;  // as the last variable
  if (!all_among(references, count, 0, n_inputs + n_outputs + has_time)) {
    return report(self, fmi${version}Error, "there is no such variable");
  }
  for (size_t k = 0; k < count; ++k) {
    if (references[k] < n_inputs) {
      values[k] = self->state.x[references[k]];
    } else if (references[k] < n_inputs + n_outputs) {
      if (!self->has_outputs) {
        unit_outputs(&self->state.memory, self->state.x, self->y);
        self->has_outputs = 1;
        status = warn_of_nan(self);
      }
      values[k] = self->y[references[k] - n_inputs];
    } else {
      values[k] = self->state.time;
    }
  }
  return status;
}

// Multiplies the seed by the Jacobian of these outputs and inputs, or by its transpose.
static Status differentiate(Instance *self, const Reference *outputs, size_t rows,
                            const Reference *inputs, size_t columns, const double *seed,
                            double *result, int transposed) {
  if (!all_among(outputs, rows, n_inputs, n_outputs) || !all_among(inputs, columns, 0, n_inputs)) {
    return report(self, fmi${version}Error, "there are only derivatives of outputs by inputs");
  }
  const char *fault = self->has_slopes ? NULL : unit_slopes(self->state.x, self->y, self->dy_dx);
  if (fault) return report(self, fmi${version}Error, fault);
  self->has_slopes = 1;
  for (size_t k = 0; k < (transposed ? columns : rows); ++k) result[k] = 0;
  for (size_t o = 0; o < rows; ++o) {
    for (size_t i = 0; i < columns; ++i) {
      const double slope = self->dy_dx[(outputs[o] - n_inputs) * n_inputs + inputs[i]];
      result[transposed ? i : o] += slope * seed[transposed ? o : i];
    }
  }
  return warn_of_nan(self);
}

static Status advance(Instance *self, double time, double step) {
  const char *fault = unit_advance(&self->state.memory, self->state.x, time, step);
  if (fault) return report(self, fmi${version}Error, fault);
  self->state.time = time + step;
  self->has_outputs = 0;
  return fmi${version}OK;
}

static Status save(Instance *self, const void *state, void **saved) {
  if (!*saved) *saved = malloc(sizeof(State));
  if (!*saved) return report(self, fmi${version}Error, "there is no memory for the state");
  memcpy(*saved, state, sizeof(State));
  return fmi${version}OK;
}

Status fmi${version}Get$state($handle instance, void **saved) {
  return save(instance, &((Instance *)instance)->state, saved);
}

Status fmi${version}Set$state($handle instance, void *saved) { return restore(instance, saved); }

Status fmi${version}Free$state($handle instance, void **saved) {
  if (saved) {
    free(*saved);
    *saved = NULL;
  }
  return fmi${version}OK;
}

Status fmi${version}Serialized${state}Size($handle instance, void *saved, size_t *size) {
  *size = sizeof(State);
  return fmi${version}OK;
}

Status fmi${version}Serialize$state($handle instance, void *saved, fmi${version}Byte bytes[], size_t size) {
  if (size < sizeof(State)) return report(instance, fmi${version}Error, "the state needs more room");
  memcpy(bytes, saved, sizeof(State));
  return fmi${version}OK;
}

Status fmi${version}$deserialize$state($handle instance, const fmi${version}Byte bytes[], size_t size,
    void **saved) {
  if (size < sizeof(State)) return report(instance, fmi${version}Error, "the state is cut short");
  *saved = NULL;
  return save(instance, bytes, saved);
}

Status fmi${version}CompletedIntegratorStep($handle instance, fmi${version}Boolean no_return,
    fmi${version}Boolean *event, fmi${version}Boolean *stop) {
  *event = *stop = 0;
  return fmi${version}OK;
}

const char *fmi${version}GetVersion(void) { return fmi${version}Version; }

$functions
