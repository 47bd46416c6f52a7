
  const int *unit_places, *floor_places;
  const double *x_codes, *y_codes;  // pairs of a column and a value that is a gap there
  int n_x_codes, n_y_codes;
  const int *fractions;
