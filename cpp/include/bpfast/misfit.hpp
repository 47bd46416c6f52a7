// The data term of the objective, and its gradient, over a table or a batch of its rows.
#pragma once

#include <memory>
#include <numeric>

#include "free_run_residuals.hpp"
#include "gradient.hpp"
#include "lone_row.hpp"
#include "slope_residuals.hpp"
#include "team.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

// Half the weighted sum of squared errors, or the weighted cross-entropy.
template <class L>
class Misfit {
  using T = typename L::T;
  using P = Pack<T>;

 public:
  typename L::PerStart value;
  double batch_weight = 0;                  // the row weights' sum in the last batch
  std::array<const T*, L::starts> noise{};  // each start's [row][output], or null
  std::unique_ptr<Residuals<L>> source;     // null where the targets are the net's own outputs
  Team team;

  Misfit(const Problem<T>& problem, CancelFlag cancel, const Team& team_ = {})
      : team(team_),
        problem_(problem),
        shape_(problem.shape),
        columns_(problem.train.columns),
        cancel_(cancel),
        network_(shape_, problem.block_packs),
        gradient_(network_, problem),
        lone_row_(shape_),
        gathered_(problem.train.pack_rows == 1 ? columns_.width * problem.block_packs : 0),
        spare_(shape_.widest() * problem.block_packs) {
    if (columns_.source == Source::slopes) source = std::make_unique<SlopeResiduals<L>>(problem);
    if constexpr (L::across_starts) {
      if (columns_.source == Source::free_run)
        source = std::make_unique<FreeRunResiduals<L>>(problem);
    }
  }

  // Each returns false if it was cancelled. A null `gradient` skips the backward pass.
  bool on_training(const T* weights, T* gradient) {
    return in_parts(problem_.train, weights, gradient, noisy());
  }
  bool on_batch(const std::int32_t* order, Index rows, const T* weights, T* gradient) {
    if (L::across_starts || rows > 1 || source)
      return pass(problem_.train, order, 0, rows, weights, gradient, noisy());
    on_lone_row(order, weights, gradient);
    return true;
  }
  bool on_validation(const T* weights) {
    return in_parts(problem_.validation, weights, nullptr, false);
  }

 private:
  bool noisy() const { return noise[0] != nullptr; }

  bool in_parts(const PackedRows<T>& table, const T* weights, T* gradient, bool with_noise) {
    const Index count = gradient ? shape_.weights() : 0;
    return team.add_up(L::packs(table.rows), value[0], gradient, count, [&](Index from, Index to) {
      const Index end = std::min(to * L::rows, table.rows);
      return pass(table, nullptr, from * L::rows, end, weights, gradient, with_noise);
    });
  }

  bool pass(const PackedRows<T>& table, const std::int32_t* order, Index begin, Index end,
            const T* weights, T* gradient, bool with_noise) {
    const Index columns = columns_.width, block_rows = problem_.block_packs * L::rows;
    const bool in_place = order == nullptr && table.pack_rows == L::rows;
    if (source) source->begin(gradient);
    else gradient_.begin(gradient);
    value.setZero();
    batch_weight = 0;
    for (Index first = begin; first < end; first += block_rows) {
      if (first > 0 && cancel_.raised()) return false;
      const Index here = std::min(block_rows, end - first), count = L::packs(here);
      const T* block = in_place ? table.data + first * columns : gather(table, order, first, here);
      if (source) {
        P squares = 0.0;
        for (Index g = 0; g < count; ++g)
          squares = squares + source->add_pack(weights, block + g * columns * L::rows);
        value += 0.5 * L::per_start(L::total(squares));
        continue;
      }
      network_.forward(weights, block, columns, count);
      if (with_noise) subtract_noise(order, first, here);
      value += L::per_start(L::total(losses(block, count, with_noise)));
      if (gradient != nullptr) gradient_.add_block(weights, here, spare_.at());
    }
    if (source) source->finish();
    else if (gradient != nullptr) gradient_.finish();
    return true;
  }

  // On-line training of a single start. The losses read only the row's targets and weights.
  void on_lone_row(const std::int32_t* order, const T* weights, T* gradient) {
    const Index columns = columns_.width;
    const T* row = problem_.train.data + *order * columns;
    T *block = gathered_.at(), *outputs = network_.outputs();
    for (Index c = columns_.targets; c < columns; ++c)
      P::broadcast(row + c).store(block + c * L::lanes);
    const T* predicted = lone_row_.forward(weights, row);
    for (Index o = 0; o < shape_.outputs(); ++o)
      P::broadcast(predicted + o).store(outputs + o * L::lanes);
    with_activation(shape_.output, [&](auto f) {
      if constexpr (decltype(f)::keeps_slope) {
        const Index last = shape_.layers() - 1;
        for (Index o = 0; o < shape_.outputs(); ++o)
          P::broadcast(lone_row_.slope_source(f, last) + o)
              .store(network_.slope_source(f, last) + o * L::lanes);
      }
    });
    if (noisy()) subtract_noise(order, 0, 1);
    losses(block, 1, noisy());
    lone_row_.backward(weights, outputs, gradient);
    batch_weight = row_weight(std::accumulate(row + columns_.weights, row + columns, T(0)));
  }

  // Copies rows of a table stored row by row into packs. The rest of the last pack gets weight
  // zero.
  const T* gather(const PackedRows<T>& table, const std::int32_t* order, Index first, Index rows) {
    const Index columns = columns_.width;
    for (Index top = 0; top < rows; top += L::rows) {
      std::array<const T*, L::rows> from;
      const Index here = std::min(L::rows, rows - top);
      BPFAST_UNROLL for (Index r = 0; r < L::rows; ++r) {
        const Index place = first + top + std::min(r, here - 1);
        from[r] = table.data + (order ? order[place] : place) * columns;
      }
      T* to = gathered_.at() + top * columns;
      if (L::across_starts || columns < L::lanes) {
        for (Index c = 0; c < columns; ++c) {
          BPFAST_UNROLL for (Index r = 0; r < L::rows; ++r) to[c * L::rows + r] = from[r][c];
        }
      } else if constexpr (!L::across_starts) {
        for (Index next = 0; next < columns; next += L::lanes) {
          const Index c = std::min(next, columns - L::lanes);  // the last square overlaps
          const Transposed<T> square([&](Index r) { return from[r] + c; });
          BPFAST_UNROLL for (Index k = 0; k < L::lanes; ++k) {
            square[k].store(to + (c + k) * L::lanes);
          }
        }
      }
      for (Index c = columns_.weights; c < columns; ++c) {
        for (Index r = here; r < L::rows; ++r) to[c * L::rows + r] = 0;
      }
    }
    P weights = 0.0;
    for (Index c = columns_.weights; c < columns; ++c)
      for (Index g = 0; g < L::packs(rows); ++g) weights = weights + column(gathered_.at(), g, c);
    batch_weight += row_weight(L::total(weights).first());
    return gathered_.at();
  }

  // Leaves outputs minus noise in the spare buffer; the slopes still need the plain outputs.
  void subtract_noise(const std::int32_t* order, Index first, Index rows) {
    const Index outputs = shape_.outputs(), span = L::packs(rows) * L::lanes;
    T* shifted = spare_.at();
    std::copy_n(network_.outputs(), outputs * span, shifted);
    for (Index r = 0; r < rows; ++r) {
      const Index row = order ? order[first + r] : first + r;
      for (Index o = 0; o < outputs; ++o)
        for (Index s = 0; s < L::starts; ++s)
          shifted[o * span + r * L::starts + s] -= noise[s][row * outputs + o];
    }
  }

  // From the sum over the columns of weights.
  double row_weight(double sum) const {
    return columns_.weight_step ? sum / static_cast<double>(columns_.target_count()) : sum;
  }

  P column(const T* block, Index pack, Index index) const {
    return L::datum(block + (pack * columns_.width + index) * L::rows);
  }
  P target(const T* block, Index pack, Index output) const {
    return column(block, pack, columns_.targets + output);
  }

  // Also replaces the outputs with their deltas.
  P losses(const T* block, Index count, bool with_noise) {
    switch (problem_.loss) {
      case Loss::squared: return squares(block, count, with_noise);
      case Loss::cross_entropy: return cross_entropy(block, count);
    }
    return std::numeric_limits<double>::quiet_NaN();
  }

  P squares(const T* block, Index count, bool with_noise) {
    const Index outputs = shape_.outputs();
    T* out = network_.outputs();
    const T* compared = with_noise ? spare_.at() : out;
    P sum = 0.0;
    with_activation(shape_.output, [&](auto f) {
      const T* slopes = network_.slope_source(f, shape_.layers() - 1);
      const Index stride = columns_.width * L::rows;
      for (Index o = 0, at = 0; o < outputs; ++o) {
        const T* targets = block + (columns_.targets + o) * L::rows;
        const T* weights = block + columns_.weight_of(o) * L::rows;
        for (Index g = 0; g < count; ++g, at += L::lanes) {
          const P error = P::load(compared + at) - L::datum(targets + g * stride);
          const P weighted = error * L::datum(weights + g * stride);
          sum = mul_add(weighted, error, sum);
          f.times_slope(weighted, P::load(slopes + at)).store(out + at);
        }
      }
    });
    return sum * 0.5;
  }

  P cross_entropy(const T* block, Index count) {
    const Index outputs = shape_.outputs(), span = count * L::lanes;
    P sum = 0.0;
    for (Index g = 0; g < count; ++g) {
      T* out = network_.outputs() + g * L::lanes;
      P chosen = 0.0;
      for (Index o = 0; o < outputs; ++o)
        chosen = mul_add(P::load(out + o * span), target(block, g, o), chosen);
      const P weight = column(block, g, columns_.weights);
      sum = mul_add(weight, softmax(out, outputs, span) - chosen, sum);
      for (Index o = 0; o < outputs; ++o)
        (weight * (P::load(out + o * span) - target(block, g, o))).store(out + o * span);
    }
    return sum;
  }

  const Problem<T>& problem_;
  const Shape& shape_;
  const ColumnOffsets columns_;
  CancelFlag cancel_;
  Network<L> network_;
  Gradient<L> gradient_;
  LoneRow<T> lone_row_;
  Buffer<T> gathered_, spare_;
};

}  // namespace BPFAST_ISA
}  // namespace bpfast
