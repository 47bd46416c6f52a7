static Status report(Instance *self, Status status, const char *message) {
  const char *category = status == fmi2Error ? "logStatusError" : "logStatusWarning";
  if (self->logger) {
    ((fmi2CallbackLogger)self->logger)(self->environment, self->name, status, category, message);
  }
  return status;
}

const char *fmi2GetTypesPlatform(void) { return fmi2TypesPlatform; }

fmi2Component fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                              const fmi2CallbackFunctions *functions, fmi2Boolean visible,
                              fmi2Boolean logging) {
  if (!functions) return NULL;
  return instantiate(name, guid, functions->componentEnvironment,
                     (void (*)(void))functions->logger);
}

Status fmi2DoStep(fmi2Component instance, double time, double step, fmi2Boolean no_return) {
  return advance(instance, time, step);
}

Status fmi2NewDiscreteStates(fmi2Component instance, fmi2EventInfo *events) {
  memset(events, 0, sizeof *events);
  return fmi2OK;
}

Status fmi2GetDirectionalDerivative(fmi2Component instance, const Reference outputs[], size_t rows,
                                    const Reference inputs[], size_t columns, const double seed[],
                                    double result[]) {
  return differentiate(instance, outputs, rows, inputs, columns, seed, result, 0);
}
