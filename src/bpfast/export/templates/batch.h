  enum { lanes = $lanes, n = ${name}_n_inputs, m = ${name}_n_outputs };
  for (; rows >= lanes; rows -= lanes, x += lanes * n, y += lanes * m) {
    // Each of these rows gets a SIMD lane. One that needs screening is done again on its own.
    BPFAST_ALIGNED $real given[n * lanes], found[(m + 1) * lanes];
    int${bits}_t signs[lanes] = {0};
    for (int i = 0; i < n; ++i) {
      BPFAST_TURNS(4) for (int lane = 0; lane < lanes; ++lane) {
        given[i * lanes + lane] = x[lane * n + i];
        signs[lane] |= ${name}_size(${name}_x_limit[i]) - ${name}_size(given[i * lanes + lane]);
      }
    }
    for (int lane = 0; lane < lanes; ++lane) {
      if (signs[lane] >= 0) continue;
      for (int i = 0; i < n; ++i) given[i * lanes + lane] = 0;
    }
    ${name}_predict_rows(given, found);
    for (int lane = 0; lane < lanes; ++lane) {
      if (signs[lane] < 0 || found[m * lanes + lane] > 0) {
        ${name}_predict(x + lane * n, y + lane * m);
      } else {
        for (int o = 0; o < m; ++o) y[lane * m + o] = found[o * lanes + lane];
      }
    }
  }
