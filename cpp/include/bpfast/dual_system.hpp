// Solves (J'J + c F) d = g with the smaller K = J F^-1 J', when weights outnumber residuals.
#pragma once

#include "cholesky.hpp"
#include "jacobian_factors.hpp"
#include "start_pack.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

// Residuals are numbered [output][row]. A weight matrix adds (delta delta') times (x F^-1 x'),
// element by element, to K. Where x is the table, the second factor only changes with F.
template <class L>
class DualSystem {
  using T = typename L::T;
  using P = Pack<T>;
  static constexpr Index strip = detail::tile_rows;

 public:
  static constexpr bool finds_gradient = false;
  Cholesky<L> cholesky;

  explicit DualSystem(StartPack<L>& starts)
      : cholesky(starts.problem.shape.outputs() * L::packs(starts.problem.train.rows) * L::rows,
                 starts.settings.bayesian != 0, starts.cancel),
        starts_(starts),
        shape_(starts.problem.shape),
        table_(starts.problem.train.data),
        count_(L::packs(starts.problem.train.rows)),
        rows_(count_ * L::rows),
        span_(count_ * L::lanes),
        factors_(shape_, starts.problem.train.columns, count_),
        table_grams_((1 + shape_.direct) * rows_ * count_),
        input_gram_(strip * count_),
        delta_gram_(strip * count_),
        divided_(starts.decay_factors() ? L::packs(strip * shape_.weight_groups()) : 0),
        by_unit_(shape_.widest() * count_),
        by_residual_(shape_.outputs() * count_),
        sums_(shape_.weights()) {
    factors_.load_inputs(table_, count_);
  }

  bool linearise() {
    const bool stale =
        grams_load_ == 0 || (starts_.decay_factors() && grams_load_ != starts_.loads);
    grams_load_ = starts_.loads;
    factors_.differentiate(starts_.weights(), table_, count_);
    for (Index top = 0; top < rows_; top += strip) {
      if (starts_.cancel.raised()) return false;
      for (Index m = 0; m < shape_.matrices(); ++m) {
        const bool of_table = matrix(m).reads == 0;
        T* inputs = of_table ? table_grams_.at(((m > 0) * rows_ + top) * count_) : input_gram_.at();
        if (stale || !of_table) input_gram(m, top, inputs);
        for (Index o = 0; o < shape_.outputs(); ++o)
          for (Index p = o; p < shape_.outputs(); ++p) add_matrix(m, o, p, top, inputs);
      }
    }
    return true;
  }

  // d = F^-1 (g - J'(K + c I)^-1 J F^-1 g) / c
  void solve(const T* gradient, P shift, T* out) {
    T *by_unit = by_unit_.at(), *by_residual = by_residual_.at();
    const T* decay_factors = starts_.decay_factors();
    const Index weights = shape_.weights(), size = starts_.size;
    if (decay_factors) L::divide(out, gradient, decay_factors, size);
    by_residual_.clear();
    for (Index m = 0; m < shape_.matrices(); ++m) {
      factors_.network.weighted_sums(m, matrix(m).fan_in, decay_factors ? out : gradient, by_unit);
      for (Index o = 0; o < shape_.outputs(); ++o)
        for (Index u = 0; u < matrix(m).units; ++u)
          multiply(by_residual + o * span_, factors_.deltas(m, o) + u * span_, by_unit + u * span_,
                   0, true);
    }
    cholesky.solve(by_residual);
    for (Index m = 0; m < shape_.matrices(); ++m) {
      for (Index o = 0; o < shape_.outputs(); ++o)
        for (Index u = 0; u < matrix(m).units; ++u)
          multiply(by_unit + u * span_, factors_.deltas(m, o) + u * span_, by_residual + o * span_,
                   0, o > 0);
      factors_.network.weight_sums(m, matrix(m).fan_in, by_unit, sums_.at(matrix(m).first_weight),
                                   Write::assign);
    }
    factors_.network.total_sums(sums_.at(), out, weights);
    std::fill(out + weights * L::starts, out + size, T(0));
    L::add_scaled(out, gradient, -1.0, out, size);
    L::scale(out, 1.0 / shift, out, size);
    if (decay_factors) L::divide(out, out, decay_factors, size);
  }

 private:
  const WeightMatrix& matrix(Index m) const { return factors_.network.matrix(m); }

  // With one output, only the columns from the diagonal on are needed.
  Index first_column(Index top) const {
    return shape_.outputs() == 1 ? top / L::rows * L::lanes : 0;
  }

  // The strip of rows of a'b that begins at `top`, where a and b are [unit][row]. `a` points at
  // that strip, and its units are `stride` apart.
  void gram(const T* a, Index stride, const T* b, Index units, Index top, T* out) {
    const Index left = first_column(top);
    product<T>(std::min(strip, rows_ - top), (span_ - left) / L::lanes, units,
               {a, L::starts, stride, !L::across_starts}, {b + left, L::lanes, span_},
               {out + left, span_, L::lanes});
  }

  // A strip of x F^-1 x'. All units of a matrix have the first one's decay factors.
  void input_gram(Index m, Index top, T* out) {
    const T *x = factors_.inputs(m), *a = x + top * L::starts;
    const Index fan_in = matrix(m).fan_in, stride = strip * L::starts;
    if (!starts_.decay_factors()) return gram(a, span_, x, fan_in, top, out);
    const T* decay_factors = starts_.decay_factors() + matrix(m).first_weight * L::starts;
    for (Index c = 0; c < fan_in; ++c) {
      const P variance = 1.0 / L::cell(decay_factors + c * L::starts);
      for (Index r = 0; r < std::min(strip, rows_ - top); ++r)
        L::set_cell(divided_.at() + c * stride + r * L::starts,
                    variance * L::cell(a + c * span_ + r * L::starts));
    }
    gram(divided_.at(), stride, x, fan_in, top, out);
  }

  void add_matrix(Index m, Index o, Index p, Index top, const T* inputs) {
    gram(factors_.deltas(m, o) + top * L::starts, span_, factors_.deltas(m, p), matrix(m).units,
         top, delta_gram_.at());
    for (Index r = 0; r < std::min(strip, rows_ - top); ++r)
      multiply(cholesky.matrix() + (o * rows_ + top + r) * cholesky.stride + p * span_,
               delta_gram_.at(r * count_), inputs + r * span_, first_column(top), m > 0);
  }

  void multiply(T* out, const T* a, const T* b, Index from, bool add) const {
    for (Index i = from, end = span_; i < end; i += L::lanes)
      mul_add(P::load(a + i), P::load(b + i), add ? P::load(out + i) : P(0.0)).store(out + i);
  }

  StartPack<L>& starts_;
  const Shape& shape_;
  const T* table_;
  const Index count_, rows_, span_;
  JacobianFactors<L> factors_;
  Buffer<T> table_grams_;  // for the first layer, then for any direct links
  Buffer<T> input_gram_, delta_gram_, divided_, by_unit_, by_residual_, sums_;
  Index grams_load_ = 0;  // the value of StartPack::loads that table_grams_ belongs to
};

}  // namespace BPFAST_ISA
}  // namespace bpfast
