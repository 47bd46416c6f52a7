// Residuals of the net's outputs, and of their slopes by its inputs.
#pragma once

#include "residuals.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

// An output's derivative by a weight is delta * x. A *rate* is a derivative by one of the inputs,
// so the derivative of the output's slope by that weight is rate(delta) * x + delta * rate(x).
template <class L>
class SlopeResiduals final : public Residuals<L> {
  using T = typename L::T;
  using P = Pack<T>;
  using Residuals<L>::net_;
  using Residuals<L>::shape_;

 public:
  explicit SlopeResiduals(const Problem<T>& problem)
      : Residuals<L>(problem),
        inputs_(shape_.inputs()),
        sum_rates_(net_.arrays(inputs_)),
        value_rates_(net_.arrays(inputs_)),
        delta_rates_(net_.arrays(inputs_)),
        curvatures_(net_.arrays(1)),
        row_(shape_.weights()) {
    for (Index i = 0; i < inputs_; ++i) P(1.0).store(value_rates_.at(i) + i * net_.width);
  }

  P add_pack(const T* weights, const T* rows) override {
    this->load_inputs(rows);
    net_.forward(weights);
    net_.find_slopes();
    for (Index level = 1; level <= net_.top; ++level) {
      net_.sum_up(weights, level, value_rates_.at(), sum_rates_.at(), inputs_);
      net_.times_slopes(level, sum_rates_.at(), value_rates_.at(), inputs_);
    }
    if (this->differentiating()) {
      net_.backward(weights, 1);
      net_.each_unit([&](auto f, Index i) {
        f.curvature(P::load(net_.values.at() + i), P::load(net_.slopes.at() + i))
            .store(curvatures_.at() + i);
      });
    }
    P squares = 0.0;
    for (Index o = 0; o < shape_.outputs(); ++o) squares = squares + add_output(weights, rows, o);
    return squares;
  }

 private:
  P add_output(const T* weights, const T* rows, Index o) {
    const Index width = net_.width, place = net_.first(net_.top) + o * L::lanes;
    const T *values = net_.values.at(), *deltas = net_.by_sums.at() + o * width;
    P squares = this->compare(rows, o, P::load(values + place), [&] {
      net_.template outer<Write::assign>(deltas, values, row_.at());
      return row_.at();
    });
    if (this->differentiating()) find_delta_rates(weights, net_.by_values.at() + o * width);
    for (Index i = 0; i < inputs_; ++i) {
      const T* rates = value_rates_.at() + i * width;
      const Index target = shape_.outputs() + o * inputs_ + i;
      squares = squares + this->compare(rows, target, P::load(rates + place), [&] {
        net_.template outer<Write::assign>(delta_rates_.at() + i * width, values, row_.at());
        net_.template outer<Write::add>(deltas, rates, row_.at());
        return row_.at();
      });
    }
    return squares;
  }

  // A delta is slope * by_value, and both of those change with the inputs.
  void find_delta_rates(const T* weights, const T* by_values) {
    T* rates = delta_rates_.at();
    for (Index level = net_.top; level > 0; --level) {
      if (level < net_.top) net_.sum_down(weights, level, rates, rates, inputs_);
      for (Index u = net_.first(level), end = u + net_.size(level); u < end; u += L::lanes) {
        const P bend = P::load(curvatures_.at() + u) * P::load(by_values + u);
        const P slope = P::load(net_.slopes.at() + u);
        for (Index i = 0, at = u; i < inputs_; ++i, at += net_.width) {
          const P from_above = level < net_.top ? slope * P::load(rates + at) : P(0.0);
          mul_add(bend, P::load(sum_rates_.at() + at), from_above).store(rates + at);
        }
      }
    }
  }

  const Index inputs_;
  Buffer<T> sum_rates_, value_rates_, delta_rates_;  // an array for each input
  Buffer<T> curvatures_, row_;
};

}  // namespace BPFAST_ISA
}  // namespace bpfast
