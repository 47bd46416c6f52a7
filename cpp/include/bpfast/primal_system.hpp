// Solves (J'J + c F) d = g with the weights-by-weights matrix J'J, built block by block.
#pragma once

#include "cholesky.hpp"
#include "jacobian_factors.hpp"
#include "start_pack.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

// The entry for weights (unit h, input d) and (unit h', input d') is the sum over rows of
// (delta_h delta_h') (x_d x_d'): a product of pairs of deltas with pairs of inputs. Within one
// matrix both pairs are symmetric, which leaves a quarter of the entries to compute, and the sum
// over outputs falls inside the pair of deltas.
template <class L>
class PrimalSystem {
  using T = typename L::T;
  using P = Pack<T>;
  static constexpr Index held_pairs = 96, streamed_pairs = 24;

  struct Pair {
    Index first, second, place;  // two units, and what they add to the entry's address
  };
  struct Side {
    bool of_deltas;
    std::vector<Pair> pairs;
  };
  struct Panel {  // the entries between two weight matrices
    Index first_matrix, second_matrix;
    Side held, streamed;
  };

 public:
  static constexpr bool finds_gradient = false;
  Cholesky<L> cholesky;

  explicit PrimalSystem(StartPack<L>& starts)
      : cholesky(starts.problem.shape.weights(), starts.settings.bayesian != 0, starts.cancel),
        starts_(starts),
        problem_(starts.problem),
        shape_(problem_.shape),
        factors_(shape_, problem_.train.columns, problem_.block_packs),
        held_(held_pairs * problem_.block_packs),
        streamed_(streamed_pairs * problem_.block_packs),
        sums_(held_pairs * streamed_pairs),
        scales_(starts.decay_factors() ? starts.size / L::lanes : 0) {
    for (Index l = 0; l < shape_.matrices(); ++l)
      for (Index m = l; m < shape_.matrices(); ++m) panels_.push_back(plan(l, m));
  }

  bool linearise() {
    double no_misfit = 0;
    if (!starts_.misfit.team.add_up(L::packs(problem_.train.rows), no_misfit, cholesky.matrix(),
                                    cholesky.order * cholesky.stride,
                                    [this](Index from, Index to) { return sum_packs(from, to); }))
      return false;
    for (Index l = 0; l < shape_.matrices(); ++l) mirror(shape_.matrix(l));
    if (starts_.decay_factors()) rescale();
    return true;
  }

  void solve(const T* gradient, P, T* out) {
    std::copy_n(gradient, L::vector_size(cholesky.order), out);
    if (starts_.decay_factors()) L::multiply(out, out, scales_.at(), starts_.size);
    cholesky.solve(out);
    if (starts_.decay_factors()) L::multiply(out, out, scales_.at(), starts_.size);
  }

 private:
  Index address(Index row, Index column) const {
    return row * cholesky.stride + column * L::starts;
  }

  bool sum_packs(Index begin, Index end) {
    cholesky.clear();
    for (Index first = begin; first < end; first += problem_.block_packs) {
      const Index count = std::min(problem_.block_packs, end - first);
      const T* rows = problem_.train.data + first * problem_.train.columns.width * L::rows;
      factors_.load_inputs(rows, count);
      factors_.differentiate(starts_.weights(), rows, count);
      for (const Panel& panel : panels_)
        if (!accumulate(panel, count)) return false;
    }
    return true;
  }

  // J'J becomes S J'J S, with S = 1 / sqrt(F).
  void rescale() {
    T* scales = scales_.at();
    for (Index i = 0; i < starts_.size; i += L::lanes)
      (1.0 / root(P::load(starts_.decay_factors() + i))).store(scales + i);
    const Index size = L::packs(cholesky.order) * L::lanes;
    for (Index i = 0; i < cholesky.order; ++i) {
      T* row = cholesky.matrix() + address(i, 0);
      L::multiply(row, row, scales, size);
      L::scale(row, L::cell(scales + i * L::starts), row, size);
    }
  }

  Panel plan(Index l, Index m) const {
    const WeightMatrix a = shape_.matrix(l), b = shape_.matrix(m);
    Side deltas{true, {}}, inputs{false, {}};
    for (Index h = 0; h < a.units; ++h)
      for (Index k = l == m ? h : 0; k < b.units; ++k)
        deltas.pairs.push_back(
            {h, k, address(a.first_weight + h * a.fan_in, b.first_weight + k * b.fan_in)});
    for (Index d = 0; d < a.fan_in; ++d)
      for (Index e = l == m ? d : 0; e < b.fan_in; ++e)
        inputs.pairs.push_back({d, e, address(d, e)});
    if (deltas.pairs.size() < inputs.pairs.size()) return {l, m, deltas, inputs};
    return {l, m, inputs, deltas};
  }

  // Multiplies out up to `most` pairs from `first` on, and returns how many.
  Index form(const Panel& panel, const Side& side, Index first, Index most, T* out) {
    const Index span = factors_.span, l = panel.first_matrix, m = panel.second_matrix;
    const Index count = std::min(most, static_cast<Index>(side.pairs.size()) - first);
    for (Index o = 0; o < (side.of_deltas ? shape_.outputs() : 1); ++o) {
      const T* lower = side.of_deltas ? factors_.deltas(l, o) : factors_.inputs(l);
      const T* upper = side.of_deltas ? factors_.deltas(m, o) : factors_.inputs(m);
      for (Index p = 0; p < count; ++p) {
        const T* a = lower + side.pairs[first + p].first * span;
        const T* b = upper + side.pairs[first + p].second * span;
        T* to = out + p * span;
        for (Index i = 0; i < span; i += L::lanes)
          mul_add(P::load(a + i), P::load(b + i), o == 0 ? P(0.0) : P::load(to + i)).store(to + i);
      }
    }
    return count;
  }

  bool accumulate(const Panel& panel, Index count) {
    const std::vector<Pair>&held = panel.held.pairs, &streamed = panel.streamed.pairs;
    const Index span = factors_.span;
    for (Index i = 0; i < static_cast<Index>(held.size()); i += held_pairs) {
      const Index m = form(panel, panel.held, i, held_pairs, held_.at());
      for (Index j = 0; j < static_cast<Index>(streamed.size()); j += streamed_pairs) {
        if (starts_.cancel.raised()) return false;
        const Index n = form(panel, panel.streamed, j, streamed_pairs, streamed_.at());
        product<T>(n, m, count, {streamed_.at(), span, L::lanes}, {held_.at(), span, L::lanes},
                   {sums_.at(), m * L::lanes, L::lanes});
        if constexpr (!L::across_starts) Network<L>::total_sums(sums_.at(), sums_.at(), n * m);
        const T* sum = sums_.at();
        for (Index b = 0; b < n; ++b) {
          T* entries = cholesky.matrix() + streamed[j + b].place;
          for (Index a = 0; a < m; ++a, sum += L::starts)
            L::add_cell(entries + held[i + a].place, sum);
        }
      }
    }
    return true;
  }

  // Fills the entries that symmetry within a matrix left out.
  void mirror(const WeightMatrix& matrix) {
    const Index fan_in = matrix.fan_in, first = matrix.first_weight;
    for (Index h = 0; h < matrix.units; ++h) {
      for (Index k = h + 1; k < matrix.units; ++k) {
        T* corner = cholesky.matrix() + address(first + h * fan_in, first + k * fan_in);
        for (Index d = 1; d < fan_in; ++d)
          for (Index e = 0; e < d; ++e)
            L::set_cell(corner + address(d, e), L::cell(corner + address(e, d)));
      }
    }
  }

  StartPack<L>& starts_;
  const Problem<T>& problem_;
  const Shape& shape_;
  JacobianFactors<L> factors_;
  Buffer<T> held_, streamed_, sums_, scales_;
  std::vector<Panel> panels_;
};

}  // namespace BPFAST_ISA
}  // namespace bpfast
