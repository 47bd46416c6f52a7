
// For each member, n_layers + 1 sizes: inputs, hidden layers, outputs.
static const int ${name}_n_layers[] = {$n_layers};
static const int ${name}_sizes[] = {$sizes};
// For each member: $activation_codes.
static const int ${name}_activations[] = {$activations};
static const int ${name}_output_activations[] = {$output_activations};
// For each member: whether it has direct links, its encoding, and its share of each output.
static const int ${name}_direct[] = {$direct};
static const int ${name}_encoding_of[] = {$encoding_of};
static const double ${name}_member_shares[] = {$member_shares};
// The features of each encoding, and then of the outputs. Each has its column; its transform
// ($transform_codes); and the places in the parameters of its offset, scale, lower bound,
// upper bound and gap fill, or -1 for those that it lacks.
static const int ${name}_n_features[] = {$n_features};
static const int ${name}_features[] = {
  $features};
$extra_tables
// All that bpfast::Net needs to go on training this model.
struct ${name}_description {
  int n_inputs, n_members, n_encodings, n_parameters;
  const int *n_layers, *sizes, *activations, *output_activations, *direct, *encoding_of;
  const int *n_features, *features;
  const double *shares, *x_gaps, *parameters;$extra_fields
};

static inline struct ${name}_description ${name}_describe(void) {
  const struct ${name}_description description = {
      ${name}_n_inputs, ${name}_n_members, $n_encodings, ${name}_n_parameters,
      ${name}_n_layers, ${name}_sizes, ${name}_activations, ${name}_output_activations,
      ${name}_direct, ${name}_encoding_of, ${name}_n_features, ${name}_features,
      ${name}_member_shares, ${name}_x_gaps, ${name}_parameters$extra_values};
  return description;
}
