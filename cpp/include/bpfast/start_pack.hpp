// The starts that share a pack: their working copy of the state, and when each one stops.
#pragma once

#include <cmath>

#include "misfit.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

// A lane whose start has stopped goes on computing, and nothing reads it: the start's answer is
// in its kept weights. So no optimiser needs a mask.
template <class L>
class StartPack {
  using T = typename L::T;
  using P = Pack<T>;
  using PerStart = typename L::PerStart;

 public:
  const Problem<T>& problem;
  const Settings& settings;
  const CancelFlag cancel;
  const Index size;  // numbers in one vector
  Misfit<L> misfit;
  std::array<Start, L::starts> records{};
  Index loads = 0;  // how often other starts have been loaded

  StartPack(const Problem<T>& problem_, const State<T>& state, CancelFlag cancel_, const Team& team)
      : problem(problem_),
        settings(problem.settings),
        cancel(cancel_),
        size(L::vector_size(problem.shape.weights())),
        misfit(problem, cancel, team),
        state_(state),
        weight_count_(problem.shape.weights()),
        vectors_(state.slots * size / L::lanes),
        factors_(state.decay_factors ? size / L::lanes : 0),
        times_factors_(state.decay_factors ? size / L::lanes : 0) {}

  T* vector(Index slot) { return vectors_.at() + slot * size; }
  T* weights() { return vector(weights_slot); }
  T* gradient() { return vector(gradient_slot); }
  bool running(Index s) const { return records[s].status == Status::running; }
  bool any_running() const {
    for (Index s = 0; s < L::starts; ++s)
      if (running(s)) return true;
    return false;
  }
  PerStart field(double Start::* member) const {
    return PerStart::NullaryExpr([&](Index s) { return records[s].*member; });
  }
  void set_field(double Start::* member, const PerStart& values) {
    for (Index s = 0; s < L::starts; ++s)
      if (running(s)) records[s].*member = values[s];
  }
  PerStart dot(const T* a, const T* b) const { return L::per_start(L::dot(a, b, size)); }
  // The decay factor of each weight, or null if all are one.
  const T* decay_factors() { return state_.decay_factors ? factors_.at() : nullptr; }
  // F v, for the diagonal matrix F of those factors. It is valid until the next call.
  const T* times_factors(const T* v) {
    if (!state_.decay_factors) return v;
    L::multiply(times_factors_.at(), factors_.at(), v, size);
    return times_factors_.at();
  }
  // v'F v
  PerStart squared_norm(const T* v) { return dot(v, times_factors(v)); }
  PerStart penalty(const T* weights) { return 0.5 * field(&Start::decay) * squared_norm(weights); }
  // The objective's gradient at the weights where the misfit's was last taken.
  void objective_gradient(T* out, const T* weights) {
    L::add_scaled(out, gradient(), L::to_pack(field(&Start::decay)), times_factors(weights), size);
  }

  // Spare lanes repeat the last start, so that they hold ordinary numbers.
  void load(const std::int64_t* indices, Index count) {
    indices_ = indices;
    count_ = count;
    ++loads;
    const Index noise_size = problem.train.rows * problem.shape.outputs();
    for (Index s = 0; s < L::starts; ++s) {
      const Index index = indices[std::min(s, count - 1)];
      records[s] = state_.starts[index];
      if (s >= count) records[s].status = Status::not_run;
      misfit.noise[s] = state_.noise ? state_.noise + index * noise_size : nullptr;
      for (Index slot = 0; slot < state_.slots; ++slot) in_lane(s, slot) = in_state(index, slot);
      if (state_.decay_factors) load_factors(s, index);
    }
    if constexpr (!L::across_starts) {  // a diverged start may have left NaN in the padding
      for (Index slot = 0; slot < state_.slots; ++slot)
        std::fill(vector(slot) + weight_count_, vector(slot + 1), T(0));
    }
  }

  void store() {
    for (Index s = 0; s < count_; ++s) {
      state_.starts[indices_[s]] = records[s];
      for (Index slot = 0; slot < state_.slots; ++slot)
        in_state(indices_[s], slot) = in_lane(s, slot);
    }
  }

  // Records the misfit just measured at `epoch` and applies the stopping rules. Without
  // validation rows, the weights are kept when a start stops or `keep` asks for it.
  bool check(Index epoch, bool keep) {
    const PerStart measured = misfit.value;
    const bool validating = problem.validation.rows > 0;
    if (validating && !misfit.on_validation(weights())) return false;
    const double to_loss = loss_scale(problem.train);
    PerStart keeping = PerStart::Zero();
    for (Index s = 0; s < L::starts; ++s) {
      if (!running(s)) continue;
      Start& start = records[s];
      const double loss = measured[s] * to_loss;
      start.epoch = epoch;
      start.misfit = measured[s];
      if (epoch == 0) start.first_loss = loss;
      if (start.recorded < state_.mark_count && state_.marks[start.recorded] <= epoch)
        state_.history[indices_[s] * state_.mark_count + start.recorded++] = loss;

      bool better = false;
      if (validating) {
        const double validation = misfit.value[s] * loss_scale(problem.validation);
        better = epoch == 0 || validation < start.kept_validation;
        if (better) start.kept_validation = validation;
      }
      start.status = stop_reason(start, loss, validating && !better);
      if (validating ? better : keep || !running(s)) {
        keeping[s] = 1;
        start.kept_epoch = epoch;
        start.kept_loss = loss;
      }
    }
    if ((keeping > 0).any()) keep_weights(L::to_pack(keeping));
    return true;
  }

 private:
  void load_factors(Index s, Index index) {
    const Shape& shape = problem.shape;
    const T* by_group = state_.decay_factors + index * shape.weight_groups();
    T* to = factors_.at() + s;
    for (Index m = 0; m < shape.matrices(); ++m) {
      const WeightMatrix matrix = shape.matrix(m);
      for (Index u = 0; u < matrix.units; ++u)
        for (Index c = 0; c < matrix.fan_in; ++c, to += L::starts) *to = by_group[c];
      by_group += matrix.fan_in;
    }
    // Levenberg-Marquardt divides by the padding too.
    std::fill(factors_.at() + weight_count_ * L::starts, factors_.at() + size, T(1));
  }

  Status stop_reason(const Start& start, double loss, bool stale) const {
    // The floor spares a start that began as a nearly perfect fit.
    if (!std::isfinite(loss) || loss > 1e6 * std::max(start.first_loss, 1e-6))
      return Status::diverged;
    if (loss <= settings.goal) return Status::goal;
    if (stale && start.epoch - start.kept_epoch >= settings.patience) return Status::early_stop;
    return start.epoch >= settings.epochs ? Status::epochs : Status::running;
  }

  double loss_scale(const PackedRows<T>& table) const {
    const double targets = static_cast<double>(table.columns.target_count());
    switch (problem.loss) {
      case Loss::squared: return 2 / targets / table.total_weight;
      case Loss::cross_entropy: return 1 / table.total_weight;
    }
    return std::numeric_limits<double>::quiet_NaN();
  }

  void keep_weights(P keeping) {
    T* kept = vector(kept_slot);
    const T* current = weights();
    for (Index i = 0; i < size; i += L::lanes)
      if_positive(keeping, P::load(current + i), P::load(kept + i)).store(kept + i);
  }

  using Vector = Eigen::Array<T, Eigen::Dynamic, 1>;
  Eigen::Map<Vector, 0, Eigen::InnerStride<L::starts>> in_lane(Index s, Index slot) {
    return {vector(slot) + s, weight_count_};
  }
  Eigen::Map<Vector> in_state(Index index, Index slot) const {
    return {state_.vectors + (index * state_.slots + slot) * weight_count_, weight_count_};
  }

  const State<T>& state_;
  const Index weight_count_;
  Buffer<T> vectors_, factors_, times_factors_;
  const std::int64_t* indices_ = nullptr;
  Index count_ = 0;
};

}  // namespace BPFAST_ISA
}  // namespace bpfast
