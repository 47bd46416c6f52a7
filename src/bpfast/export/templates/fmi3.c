static Status report(Instance *self, Status status, const char *message) {
  const char *category = status == fmi3Error ? "logStatusError" : "logStatusWarning";
  if (self->logger) {
    ((fmi3LogMessageCallback)self->logger)(self->environment, status, category, message);
  }
  return status;
}

fmi3Instance fmi3InstantiateModelExchange(fmi3String name, fmi3String given_token,
                                          fmi3String resources, fmi3Boolean visible,
                                          fmi3Boolean logging, void *environment,
                                          fmi3LogMessageCallback logger) {
  return instantiate(name, given_token, environment, (void (*)(void))logger);
}

fmi3Instance fmi3InstantiateCoSimulation(fmi3String name, fmi3String given_token,
                                         fmi3String resources, fmi3Boolean visible,
                                         fmi3Boolean logging, fmi3Boolean events,
                                         fmi3Boolean early_return, const Reference intermediates[],
                                         size_t n_intermediates, void *environment,
                                         fmi3LogMessageCallback logger,
                                         fmi3IntermediateUpdateCallback update) {
  return instantiate(name, given_token, environment, (void (*)(void))logger);
}

Status fmi3SetTime(fmi3Instance instance, double time) {
  ((Instance *)instance)->state.time = time;
  return fmi3OK;
}

Status fmi3EnterInitializationMode(fmi3Instance instance, fmi3Boolean has_tolerance,
                                   double tolerance, double start, fmi3Boolean has_stop,
                                   double stop) {
  return fmi3SetTime(instance, start);
}

Status fmi3DoStep(fmi3Instance instance, double time, double step, fmi3Boolean no_return,
                  fmi3Boolean *event, fmi3Boolean *stop, fmi3Boolean *early, double *reached) {
  *event = *stop = *early = fmi3False;
  *reached = time + step;
  return advance(instance, time, step);
}

Status fmi3UpdateDiscreteStates(fmi3Instance instance, fmi3Boolean *again, fmi3Boolean *stop,
                                fmi3Boolean *new_nominals, fmi3Boolean *new_states,
                                fmi3Boolean *has_next_event, double *next_event) {
  *again = *stop = *new_nominals = *new_states = *has_next_event = fmi3False;
  *next_event = 0;
  return fmi3OK;
}

Status fmi3GetNumberOfEventIndicators(fmi3Instance instance, size_t *count) {
  *count = 0;
  return fmi3OK;
}

Status fmi3GetNumberOfContinuousStates(fmi3Instance instance, size_t *count) {
  *count = 0;
  return fmi3OK;
}

static Status wrong_sizes(Instance *self) {
  return report(self, fmi3Error, "the seed or the result has the wrong size");
}

Status fmi3GetDirectionalDerivative(fmi3Instance instance, const Reference outputs[], size_t rows,
                                    const Reference inputs[], size_t columns, const double seed[],
                                    size_t n_seed, double result[], size_t n_result) {
  if (n_seed != columns || n_result != rows) return wrong_sizes(instance);
  return differentiate(instance, outputs, rows, inputs, columns, seed, result, 0);
}

Status fmi3GetAdjointDerivative(fmi3Instance instance, const Reference outputs[], size_t rows,
                                const Reference inputs[], size_t columns, const double seed[],
                                size_t n_seed, double result[], size_t n_result) {
  if (n_seed != rows || n_result != columns) return wrong_sizes(instance);
  return differentiate(instance, outputs, rows, inputs, columns, seed, result, 1);
}
