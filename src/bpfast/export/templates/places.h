// The places in the parameters of each feature's unit and of each output's floor, or -1.
static const int ${name}_unit_places[] = {$units};
static const int ${name}_floor_places[] = {$floors};
// For each output, 1 if it is a fraction, which is divided by the sum of them all after the floor.
static const int ${name}_fractions[] = {$fractions};
