// A textbook net, one row at a time, that shares no arithmetic with the kernel.
#pragma once

#include <bpfast/activation.hpp>
#include <cmath>

namespace reference {

using bpfast::Activation;
using bpfast::Index;
using bpfast::Shape;
using Values = std::vector<double>;

inline double activate(Activation kind, double z) {
  switch (kind) {
    case Activation::tanh: return std::tanh(z);
    case Activation::logistic: return 1 / (1 + std::exp(-z));
    case Activation::relu: return std::max(z, 0.0);
    case Activation::softplus: return std::log1p(std::exp(z));
    case Activation::sin: return std::sin(z);
    case Activation::linear:
    case Activation::softmax: break;
  }
  return z;
}

inline Values outputs(const Shape& shape, const Values& weights, Values values) {
  const Values inputs = values;
  auto weight = weights.begin();
  for (Index layer = 0; layer < shape.layers(); ++layer) {
    const bool last = layer + 1 == shape.layers();
    Values next(shape.units(layer));
    for (double& unit : next) {
      for (double value : values) unit += *weight++ * value;
      unit += *weight++;
    }
    for (double& unit : next) {
      if (last && shape.direct)
        for (double input : inputs) unit += *weight++ * input;
      unit = activate(last ? shape.output : shape.activation, unit);
    }
    values = next;
  }
  if (shape.output == Activation::softmax) {
    double sum = 0;
    for (double value : values) sum += std::exp(value);
    for (double& value : values) value = std::exp(value) / sum;
  }
  return values;
}

struct Row {
  Values x, y;
  Values weights;  // one, or one for each target
  double anchor = 0;
};

// By differences of the fourth order, which leave about 1e-12 of rounding.
inline double slope(const Shape& shape, const Values& weights, const Values& x, Index o, Index i) {
  constexpr double step = 5e-4;
  const auto at = [&](double steps) {
    Values moved = x;
    moved[i] += steps * step;
    return outputs(shape, weights, moved)[o];
  };
  return (8 * (at(1) - at(-1)) - (at(2) - at(-2))) / (12 * step);
}

// Targets after the outputs' own are slopes. With a `feedback` matrix, the rows are a free run.
inline double misfit(const Shape& shape, const Values& weights, const std::vector<Row>& rows,
                     const Values& feedback) {
  double sum = 0;
  Values past(feedback.size() / shape.inputs());
  for (const Row& row : rows) {
    Values x = row.x;
    for (std::size_t k = 0; k < feedback.size(); ++k)
      x[k / past.size()] += feedback[k] * past[k % past.size()];
    Values out = outputs(shape, weights, x);
    for (Index o = 0; o < shape.outputs() && !past.empty(); ++o) {
      past.erase(past.begin());
      past.push_back(out[o] + row.anchor * (row.y[o] - out[o]));
    }
    for (Index k = 0; out.size() < row.y.size(); ++k)
      out.push_back(slope(shape, weights, x, k / shape.inputs(), k % shape.inputs()));
    for (std::size_t o = 0; o < out.size(); ++o) {
      sum += row.weights[o % row.weights.size()] * (shape.output == Activation::softmax
                                                        ? -row.y[o] * std::log(out[o])
                                                        : std::pow(out[o] - row.y[o], 2) / 2);
    }
  }
  return sum;
}

}  // namespace reference
