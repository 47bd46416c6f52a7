// Solves (J'J + c I) d = g with the smaller matrix K = J J', when weights outnumber residuals.
#pragma once

#include "cholesky.hpp"
#include "jacobian_factors.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

// Residuals are numbered [output][row]. A layer adds (delta delta') times (x x'), element by
// element, to K; for the first layer x x' never changes.
template <class L>
class DualSystem {
  using T = typename L::T;
  using P = Pack<T>;
  static constexpr Index strip = detail::tile_rows;

 public:
  Cholesky<L> cholesky;

  DualSystem(const Problem<T>& problem, CancelFlag cancel)
      : cholesky(problem.shape.outputs() * L::packs(problem.train.rows) * L::rows,
                 problem.settings.bayesian != 0, cancel),
        shape_(problem.shape),
        table_(problem.train.data),
        cancel_(cancel),
        count_(L::packs(problem.train.rows)),
        rows_(count_ * L::rows),
        span_(count_ * L::lanes),
        factors_(shape_, count_),
        table_gram_(rows_ * count_),
        input_gram_(strip * count_),
        delta_gram_(strip * count_),
        by_unit_(shape_.widest() * count_),
        by_residual_(shape_.outputs() * count_),
        sums_(shape_.weights()) {
    factors_.load_inputs(table_, count_);
    for (Index top = 0; top < rows_ && !cancel.raised(); top += strip)
      gram(factors_.inputs(0), factors_.inputs(0), shape_.fan_in(0), top,
           table_gram_.at(top * count_));
  }

  bool linearise(const T* weights) {
    factors_.differentiate(weights, table_, count_);
    for (Index top = 0; top < rows_; top += strip) {
      if (cancel_.raised()) return false;
      for (Index l = 0; l < shape_.layers(); ++l) {
        const T* inputs = l == 0 ? table_gram_.at(top * count_) : input_gram_.at();
        if (l > 0)
          gram(factors_.inputs(l), factors_.inputs(l), shape_.fan_in(l), top, input_gram_.at());
        for (Index o = 0; o < shape_.outputs(); ++o)
          for (Index p = o; p < shape_.outputs(); ++p) add_layer(l, o, p, top, inputs);
      }
    }
    return true;
  }

  // d = (g - J'(K + c I)^-1 J g) / c
  void solve(const T* gradient, P shift, T* out) {
    T *by_unit = by_unit_.at(), *by_residual = by_residual_.at();
    by_residual_.clear();
    for (Index l = 0; l < shape_.layers(); ++l) {
      factors_.network.weighted_sums(l, shape_.fan_in(l), gradient, by_unit);
      for (Index o = 0; o < shape_.outputs(); ++o)
        for (Index u = 0; u < shape_.units(l); ++u)
          multiply(by_residual + o * span_, factors_.deltas(l, o) + u * span_, by_unit + u * span_,
                   0, true);
    }
    cholesky.solve(by_residual);
    for (Index l = 0; l < shape_.layers(); ++l) {
      for (Index o = 0; o < shape_.outputs(); ++o)
        for (Index u = 0; u < shape_.units(l); ++u)
          multiply(by_unit + u * span_, factors_.deltas(l, o) + u * span_, by_residual + o * span_,
                   0, o > 0);
      factors_.network.weight_sums(l, shape_.fan_in(l), by_unit, sums_.at(shape_.first_weight(l)),
                                   Write::assign);
    }
    const Index weights = shape_.weights(), size = L::vector_size(weights);
    factors_.network.total_sums(sums_.at(), out, weights);
    std::fill(out + weights * L::starts, out + size, T(0));
    L::add_scaled(out, gradient, -1.0, out, size);
    L::scale(out, 1.0 / shift, out, size);
  }

 private:
  // With one output, only the columns from the diagonal on are needed.
  Index first_column(Index top) const {
    return shape_.outputs() == 1 ? top / L::rows * L::lanes : 0;
  }

  // A strip of rows of a'b, where a and b are [unit][row].
  void gram(const T* a, const T* b, Index units, Index top, T* out) {
    const Index left = first_column(top);
    product<T>(std::min(strip, rows_ - top), (span_ - left) / L::lanes, units,
               {a + top * L::starts, L::starts, span_, !L::across_starts},
               {b + left, L::lanes, span_}, {out + left, span_, L::lanes});
  }

  void add_layer(Index layer, Index o, Index p, Index top, const T* inputs) {
    gram(factors_.deltas(layer, o), factors_.deltas(layer, p), shape_.units(layer), top,
         delta_gram_.at());
    for (Index r = 0; r < std::min(strip, rows_ - top); ++r)
      multiply(cholesky.matrix() + (o * rows_ + top + r) * cholesky.stride + p * span_,
               delta_gram_.at(r * count_), inputs + r * span_, first_column(top), layer > 0);
  }

  void multiply(T* out, const T* a, const T* b, Index from, bool add) const {
    for (Index i = from, end = span_; i < end; i += L::lanes)
      mul_add(P::load(a + i), P::load(b + i), add ? P::load(out + i) : P(0.0)).store(out + i);
  }

  const Shape& shape_;
  const T* table_;
  CancelFlag cancel_;
  const Index count_, rows_, span_;
  JacobianFactors<L> factors_;
  Buffer<T> table_gram_, input_gram_, delta_gram_, by_unit_, by_residual_, sums_;
};

}  // namespace BPFAST_ISA
}  // namespace bpfast
