// Solves (J'J + c F) d = g where a source of residuals forms J, since it has no cheap factors.
#pragma once

#include "cholesky.hpp"
#include "start_pack.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

// J is that of the weights rescaled by sqrt(F). J'J is summed over blocks of residuals; J J' needs
// all of J at once.
template <class L>
class FormedSystem {
  using T = typename L::T;
  using P = Pack<T>;
  // A block has enough packs of residuals to hide the sums over lanes. The held weights' part of
  // it fits the second cache, and a tile's part the first.
  static constexpr Index block_packs = 96, held_weights = 48;
  static constexpr Index dual_strip = 24, dual_depth = 64;

 public:
  static constexpr bool finds_gradient = true;
  Cholesky<L> cholesky;

  explicit FormedSystem(StartPack<L>& starts)
      : cholesky(starts.problem.dual ? residual_packs(starts.problem.train) * L::rows
                                     : starts.problem.shape.weights(),
                 starts.settings.bayesian != 0, starts.cancel),
        starts_(starts),
        table_(starts.problem.train),
        dual_(starts.problem.dual),
        weights_(starts.problem.shape.weights()),
        stride_(
            ((dual_ ? L::packs(cholesky.order) : block_packs + table_.columns.target_count()) | 1) *
            L::lanes),
        jacobian_(L::packs(weights_) * L::rows * stride_ / L::lanes),
        scales_(starts.size / L::lanes),
        sums_(detail::tile_columns * held_weights),
        by_residual_(stride_ / L::lanes) {}

  bool linearise() {
    const T* factors = starts_.decay_factors();
    for (Index i = 0; i < starts_.size; i += L::lanes)
      (1.0 / root(factors ? P::load(factors + i) : P(1.0))).store(scales_.at() + i);
    Residuals<L>& source = *starts_.misfit.source;
    JacobianBlock<T> block{jacobian_.at(), stride_, scales_.at()};
    cholesky.clear();
    source.begin(starts_.gradient(), &block);
    for (Index g = 0, end = L::packs(table_.rows); g < end; ++g) {
      source.add_pack(starts_.weights(), table_.data + g * table_.columns.width * L::rows);
      if (!dual_ && (block.packs >= block_packs || g + 1 == end)) {
        if (block.packs > 0 && !add_block(block.packs)) return false;
        block.packs = 0;
      }
    }
    source.finish();
    return !dual_ || form_dual();
  }

  // In the dual form, d = (g - J'(J J' + c I)^-1 J g) / c.
  void solve(const T* gradient, P shift, T* out) {
    L::multiply(out, gradient, scales_.at(), starts_.size);
    if (dual_) {
      const Index size = L::packs(cholesky.order) * L::lanes;
      T* by_residual = by_residual_.at();
      by_residual_.clear();
      for (Index w = 0; w < weights_; ++w)
        L::add_scaled(by_residual, by_residual, L::cell(out + w * L::starts), of_weight(w), size);
      cholesky.solve(by_residual);
      for (Index w = 0; w < weights_; ++w) {
        T* at = out + w * L::starts;
        L::set_cell(at, (L::cell(at) - L::dot(of_weight(w), by_residual, size)) / shift);
      }
    } else {
      cholesky.solve(out);
    }
    L::multiply(out, out, scales_.at(), starts_.size);
  }

 private:
  static Index residual_packs(const PackedRows<T>& table) {
    const ColumnOffsets& columns = table.columns;
    Index count = 0;
    for (Index g = 0; g < L::packs(table.rows); ++g)
      for (Index t = 0; t < columns.target_count(); ++t)
        count += Residuals<L>::counts(
            L::datum(table.data + (g * columns.width + columns.weight_of(t)) * L::rows));
    return count;
  }

  T* of_weight(Index w) { return jacobian_.at() + w * stride_; }
  T* entry(Index row, Index column) {
    return cholesky.matrix() + row * cholesky.stride + column * L::starts;
  }

  bool add_block(Index packs) {
    for (Index left = 0, end = L::packs(weights_) * L::rows; left < end; left += held_weights) {
      if (starts_.cancel.raised()) return false;
      const Index right = std::min(left + held_weights, end), bottom = std::min(right, weights_);
      for (Index top = 0; top < bottom; top += detail::tile_columns) {
        const Index rows = std::min<Index>(detail::tile_columns, bottom - top);
        const Index from = std::max(left, top / L::rows * L::rows), columns = right - from;
        product<T>(columns, rows, packs, {of_weight(from), stride_, L::lanes},
                   {of_weight(top), stride_, L::lanes}, {sums_.at(), L::lanes, columns * L::lanes});
        for (Index r = 0; r < rows; ++r) {
          for (Index c = 0; c < columns; c += L::rows) {
            const T* sums = sums_.at(r * columns + c);
            T* to = entry(top + r, from + c);
            (P::load(to) + (L::across_starts ? P::load(sums) : square_sums(sums))).store(to);
          }
        }
      }
    }
    return true;
  }

  bool form_dual() {
    const Index order = cholesky.order;
    for (Index w = 0; w < weights_; w += dual_depth) {
      if (starts_.cancel.raised()) return false;
      for (Index top = 0; top < order; top += dual_strip) {
        const Index left = top / L::rows * L::rows;
        product<T>(std::min(dual_strip, order - top), L::packs(order - left),
                   std::min(dual_depth, weights_ - w),
                   {of_weight(w) + top * L::starts, L::starts, stride_, !L::across_starts},
                   {of_weight(w) + left * L::starts, L::lanes, stride_},
                   {entry(top, left), cholesky.stride, L::lanes}, Write::add);
      }
    }
    return true;
  }

  StartPack<L>& starts_;
  const PackedRows<T>& table_;
  const bool dual_;
  const Index weights_, stride_;
  Buffer<T> jacobian_, scales_, sums_, by_residual_;
};

}  // namespace BPFAST_ISA
}  // namespace bpfast
