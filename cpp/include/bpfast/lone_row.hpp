// One start at one row. With neither starts nor rows to fill the lanes, they run along each
// unit's weights instead.
#pragma once

#include "network.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

// A unit's last pack runs on into the next unit's weights; the inputs there are zero.
template <class T>
class LoneRow {
  using L = Layout<T, Across::rows>;
  using P = Pack<T>;

 public:
  explicit LoneRow(const Shape& shape) : shape_(shape), sums_(L::packs(shape.widest()) * L::lanes) {
    for (Index size : shape.sizes) {
      values_.emplace_back(L::packs(size + 1));
      deltas_.emplace_back(L::packs(size));
    }
  }

  const T* forward(const T* weights, const T* row) {
    std::copy_n(row, shape_.fan_in(0), values_[0].at());
    for (Index l = 0; l < shape_.layers(); ++l) {
      const Index units = shape_.units(l), fan_in = shape_.fan_in(l);
      T* out = values_[l + 1].at();
      product<T>(units, 1, L::packs(fan_in), {weights, fan_in, L::lanes},
                 {values_[l].at(), 0, L::lanes}, {sums_.at(), L::lanes, 0});
      with_activation(l + 1 == shape_.layers() ? shape_.output : shape_.activation, [&](auto kind) {
        // Whole packs only: a load has to wait long for narrower stores.
        for (Index u = 0; u <= units; u += L::lanes) {
          const P left = P(static_cast<double>(units - u)) - P::lane_numbers();
          const P value = u < units ? activated<kind()>(square_sums(sums_.at(u))) : P(0.0);
          if_positive(left, value, if_positive(left + 1.0, 1.0, 0.0)).store(out + u);
        }
      });
      weights += units * fan_in;
    }
    return values_.back().at();
  }

  // `output_deltas` has a pack for each output, with the delta in its first lane.
  void backward(const T* weights, const T* output_deltas, T* gradient) {
    for (Index o = 0; o < shape_.outputs(); ++o)
      deltas_.back().at()[o] = output_deltas[o * L::lanes];
    for (Index l = shape_.layers() - 1; l > 0; --l) {
      const Index packs = L::packs(shape_.sizes[l]);
      T* below = deltas_[l].at();
      product<T>(1, packs, shape_.units(l), {deltas_[l + 1].at(), 0, 1, true},
                 {weights + shape_.first_weight(l), L::lanes, shape_.fan_in(l)},
                 {below, 0, L::lanes});
      with_activation(shape_.activation, [&](auto kind) {
        for (Index i = 0; i < packs; ++i)
          times_slope<kind()>(P::load(deltas_[l].at(i)), P::load(values_[l].at(i)))
              .store(deltas_[l].at(i));
      });
    }
    // In ascending order, so that each unit overwrites the zeros that the last one ran on with.
    for (Index l = 0; l < shape_.layers(); ++l) {
      const Index fan_in = shape_.fan_in(l), size = L::packs(fan_in) * L::lanes;
      const T *inputs = values_[l].at(), *deltas = deltas_[l + 1].at();
      for (Index u = 0, units = shape_.units(l); u < units; ++u, gradient += fan_in)
        L::scale(gradient, P::broadcast(deltas + u), inputs, size);
    }
  }

 private:
  const Shape& shape_;
  Buffer<T> sums_;
  std::vector<Buffer<T>> values_, deltas_;  // of the inputs, then of each layer
};

}  // namespace BPFAST_ISA
}  // namespace bpfast
