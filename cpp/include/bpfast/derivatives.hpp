// A net at one pack of rows, with the derivatives that the rows of its Jacobian are made from.
#pragma once

#include <numeric>

#include "activation.hpp"
#include "product.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

// Level 0 holds the inputs, and level l + 1 the units of layer l. An array has `width` numbers: a
// pack for each unit, level by level, and after each level a pack for the biases to read. Arrays
// for several inputs or outputs follow each other.
template <class L>
class Derivatives {
  using T = typename L::T;
  using P = Pack<T>;

 public:
  const Index top;  // the level of the outputs
  const Index width;
  Buffer<T> values, slopes;
  Buffer<T> by_values, by_sums;  // each output's derivatives by the units' values and sums

  explicit Derivatives(const Shape& shape)
      : top(shape.layers()),
        width((std::accumulate(shape.sizes.begin(), shape.sizes.end(), top + 1)) * L::lanes),
        values(arrays(1)),
        slopes(arrays(1)),
        by_values(arrays(shape.outputs())),
        by_sums(arrays(shape.outputs())),
        shape_(shape) {
    firsts_.push_back(0);
    for (Index level = 0; level <= top; ++level) {
      firsts_.push_back(first(level) + size(level) + L::lanes);
      P(1.0).store(values.at() + first(level) + size(level));
    }
    for (Index m = 0; m < shape.matrices(); ++m) matrices_.push_back(shape.matrix(m));
    for (Index o = 0; o < shape.outputs(); ++o)
      P(1.0).store(by_values.at(o) + o * width + first(top));
  }

  Buffer<T> arrays(Index count) const { return Buffer<T>(count * width / L::lanes); }
  Index first(Index level) const { return firsts_[level]; }
  Index size(Index level) const { return shape_.sizes[level] * L::lanes; }
  T* outputs() { return values.at() + first(top); }

  // The inputs are the first packs of `values`.
  void forward(const T* weights) {
    for (Index level = 1; level <= top; ++level) {
      sum_up(weights, level, values.at(), values.at(), 1);
      T *own = values.at() + first(level), *kept = slopes.at() + first(level);
      with_activation(shape_.activation_of(level - 1), [&](auto f) {
        in_bundles<T>(size(level), [=](auto zero, Index i) {
          activated(f, decltype(zero)::load(own + i), kept + i).store(own + i);
        });
      });
    }
  }

  // Completes `slopes`, of which the forward pass only keeps some.
  void find_slopes() {
    each_unit([&](auto f, Index i) {
      if constexpr (!decltype(f)::keeps_slope)
        f.times_slope(P(1.0), P::load(values.at() + i)).store(slopes.at() + i);
    });
  }

  // Needs the slopes. `by_values` is filled down to level `lowest`.
  void backward(const T* weights, Index lowest) {
    for (Index level = top; level > 0; --level) {
      times_slopes(level, by_values.at(), by_sums.at(), shape_.outputs());
      if (level > lowest)
        sum_down(weights, level - 1, by_sums.at(), by_values.at(), shape_.outputs());
    }
  }

  // Calls body(formula, place in an array) for every unit.
  template <class Body>
  void each_unit(Body body) const {
    for (Index level = 1; level <= top; ++level) {
      with_activation(shape_.activation_of(level - 1), [&](auto f) {
        for (Index i = first(level), end = i + size(level); i < end; i += L::lanes) body(f, i);
      });
    }
  }

  // These three fill one level of `count` arrays.
  void times_slopes(Index level, const T* in, T* out, Index count) {
    for (Index k = 0, at = first(level); k < count; ++k, at += width)
      L::multiply(out + at, in + at, slopes.at() + first(level), size(level));
  }
  void sum_up(const T* weights, Index level, const T* in, T* out, Index count) const {
    const auto add = [&](const WeightMatrix& m, Write write) {
      product<T>(m.units, count, m.fan_in, operand(m, weights),
                 {in + first(m.reads), width, L::lanes}, {out + first(level), L::lanes, width},
                 write);
    };
    add(matrices_[level - 1], Write::assign);
    if (shape_.direct && level == top) add(matrices_.back(), Write::add);
  }
  void sum_down(const T* weights, Index level, const T* in, T* out, Index count) const {
    const auto add = [&](const WeightMatrix& m, Write write) {
      product<T>(m.inputs, count, m.units, operand(m, weights).transposed(),
                 {in + first(m.feeds + 1), width, L::lanes}, {out + first(level), L::lanes, width},
                 write);
    };
    add(matrices_[level], Write::assign);
    if (shape_.direct && level == 0) add(matrices_.back(), Write::add);
  }

  // A pack for each weight: its unit's entry of `of_units` times its input's entry of `of_inputs`.
  template <Write write>
  void outer(const T* of_units, const T* of_inputs, T* out) const {
    for (const WeightMatrix& m : matrices_) {
      const T *units = of_units + first(m.feeds + 1), *inputs = of_inputs + first(m.reads);
      for (Index u = 0, count = m.units, end = m.fan_in * L::lanes; u < count; ++u, out += end) {
        const P factor = P::load(units + u * L::lanes);
        for (Index i = 0; i < end; i += L::lanes) {
          const P x = P::load(inputs + i);
          (write == Write::add ? mul_add(factor, x, P::load(out + i)) : factor * x).store(out + i);
        }
      }
    }
  }

 private:
  static Operand<T> operand(const WeightMatrix& m, const T* weights) {
    return {weights + m.first_weight * L::starts, m.fan_in * L::starts, L::starts,
            !L::across_starts};
  }

  const Shape& shape_;
  std::vector<Index> firsts_;
  std::vector<WeightMatrix> matrices_;
};

}  // namespace BPFAST_ISA
}  // namespace bpfast
