// Solves (J'J + c I) d = g with the weights-by-weights matrix J'J, built block by block.
#pragma once

#include "cholesky.hpp"
#include "jacobian_factors.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

// The entry for weights (unit h, input d) and (unit h', input d') is the sum over rows of
// (delta_h delta_h') (x_d x_d'): a product of pairs of deltas with pairs of inputs. Within one
// layer both pairs are symmetric, which leaves a quarter of the entries to compute, and the sum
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
  struct Panel {  // the entries between two layers
    Index first_layer, second_layer;
    Side held, streamed;
  };

 public:
  Cholesky<L> cholesky;

  PrimalSystem(const Problem<T>& problem, CancelFlag cancel)
      : cholesky(problem.shape.weights(), problem.settings.bayesian != 0, cancel),
        problem_(problem),
        shape_(problem.shape),
        cancel_(cancel),
        factors_(shape_, problem.block_packs),
        held_(held_pairs * problem.block_packs),
        streamed_(streamed_pairs * problem.block_packs),
        sums_(held_pairs * streamed_pairs) {
    for (Index l = 0; l < shape_.layers(); ++l)
      for (Index m = l; m < shape_.layers(); ++m) panels_.push_back(plan(l, m));
  }

  bool linearise(const T* weights) {
    const Index packs = L::packs(problem_.train.rows);
    cholesky.clear();
    for (Index first = 0; first < packs; first += problem_.block_packs) {
      const Index count = std::min(problem_.block_packs, packs - first);
      const T* rows = problem_.train.data + first * shape_.columns() * L::rows;
      factors_.load_inputs(rows, count);
      factors_.differentiate(weights, rows, count);
      for (const Panel& panel : panels_)
        if (!accumulate(panel, count)) return false;
    }
    for (Index l = 0; l < shape_.layers(); ++l) mirror(l);
    return true;
  }

  void solve(const T* gradient, P, T* out) {
    std::copy_n(gradient, L::vector_size(cholesky.order), out);
    cholesky.solve(out);
  }

 private:
  Index address(Index row, Index column) const {
    return row * cholesky.stride + column * L::starts;
  }

  Panel plan(Index l, Index m) const {
    Side deltas{true, {}}, inputs{false, {}};
    for (Index h = 0; h < shape_.units(l); ++h)
      for (Index k = l == m ? h : 0; k < shape_.units(m); ++k)
        deltas.pairs.push_back({h, k,
                                address(shape_.first_weight(l) + h * shape_.fan_in(l),
                                        shape_.first_weight(m) + k * shape_.fan_in(m))});
    for (Index d = 0; d < shape_.fan_in(l); ++d)
      for (Index e = l == m ? d : 0; e < shape_.fan_in(m); ++e)
        inputs.pairs.push_back({d, e, address(d, e)});
    if (deltas.pairs.size() < inputs.pairs.size()) return {l, m, deltas, inputs};
    return {l, m, inputs, deltas};
  }

  // Multiplies out up to `most` pairs from `first` on, and returns how many.
  Index form(const Panel& panel, const Side& side, Index first, Index most, T* out) {
    const Index span = factors_.span, l = panel.first_layer, m = panel.second_layer;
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
        if (cancel_.raised()) return false;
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

  // Fills the entries that symmetry within a layer left out.
  void mirror(Index layer) {
    const Index fan_in = shape_.fan_in(layer), first = shape_.first_weight(layer);
    for (Index h = 0; h < shape_.units(layer); ++h) {
      for (Index k = h + 1; k < shape_.units(layer); ++k) {
        T* corner = cholesky.matrix() + address(first + h * fan_in, first + k * fan_in);
        for (Index d = 1; d < fan_in; ++d)
          for (Index e = 0; e < d; ++e)
            L::set_cell(corner + address(d, e), L::cell(corner + address(e, d)));
      }
    }
  }

  const Problem<T>& problem_;
  const Shape& shape_;
  CancelFlag cancel_;
  JacobianFactors<L> factors_;
  Buffer<T> held_, streamed_, sums_;
  std::vector<Panel> panels_;
};

}  // namespace BPFAST_ISA
}  // namespace bpfast
