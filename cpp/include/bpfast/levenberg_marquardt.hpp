// Levenberg-Marquardt, with the weight decay fixed or re-estimated by MacKay's rule.
#pragma once

#include "start_pack.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

// System is PrimalSystem, DualSystem or FormedSystem. Each solves (J'J + c F) d = g, where the
// diagonal matrix F holds the decay factors. Its Cholesky matrix is that of the weights rescaled by
// sqrt(F), whose prior is the same for all, so MacKay's rule needs no change. A system that
// `finds_gradient` does so as it linearises, and spares the trial steps that work.
template <class L, class System>
class LevenbergMarquardt {
  using T = typename L::T;
  using P = Pack<T>;
  using PerStart = typename L::PerStart;

 public:
  explicit LevenbergMarquardt(StartPack<L>& starts)
      : starts_(starts),
        size_(starts.size),
        system_(starts),
        slope_(size_ / L::lanes),
        uphill_(size_ / L::lanes),
        trial_(size_ / L::lanes) {}

  bool step(Index, const std::int32_t*) {
    if (!system_.linearise()) return false;
    if (starts_.settings.bayesian && !estimate_decay()) return false;
    const PerStart decay = starts_.field(&Start::decay);
    const PerStart objective = starts_.field(&Start::misfit) + starts_.penalty(starts_.weights());
    starts_.objective_gradient(slope_.at(), starts_.weights());

    // A start whose step is accepted keeps its damping, and so gets the same trial again.
    PerStart damping = starts_.field(&Start::damping), gain, promised;
    for (double growth = 2, retrying = 1; retrying > 0; growth *= 2) {
      const P shift = L::to_pack(decay + damping);
      if (!system_.cholesky.factor(shift)) return false;
      system_.solve(slope_.at(), shift, uphill_.at());
      L::add_scaled(trial_.at(), starts_.weights(), -1.0, uphill_.at(), size_);
      if (!starts_.misfit.on_training(trial_.at(),
                                      System::finds_gradient ? nullptr : starts_.gradient()))
        return false;
      gain = objective - (starts_.misfit.value + starts_.penalty(trial_.at()));
      promised = 0.5 * (starts_.dot(uphill_.at(), slope_.at()) +
                        damping * starts_.squared_norm(uphill_.at()));
      retrying = 0;
      for (Index s = 0; s < L::starts; ++s) {
        if (!starts_.running(s)) continue;
        const bool flat = std::abs(promised[s]) <= starts_.settings.tolerance * objective[s];
        if (!flat && gain[s] > 0) continue;
        if (flat || growth > 4096) {  // by then the damping has grown 2^78-fold
          starts_.records[s].status = Status::converged;
        } else {
          damping[s] *= growth;
          ++retrying;
        }
      }
    }
    // Nielsen's rule: the closer the gain came to the promise, the less damping is needed.
    const PerStart change = (1 - (2 * gain / promised - 1).cube()).max(0.2).min(2.0);
    starts_.set_field(&Start::damping, (damping * change).max(1e-15));
    std::copy_n(trial_.at(), size_, starts_.weights());
    return true;
  }

 private:
  bool estimate_decay() {
    const PerStart decay = starts_.field(&Start::decay);
    PerStart trace;
    if (!system_.cholesky.factor(L::to_pack(decay)) || !system_.cholesky.inverse_trace(trace))
      return false;
    const PerStart log_determinant = system_.cholesky.log_determinant();
    const PerStart norm = starts_.squared_norm(starts_.weights());
    const double order = static_cast<double>(system_.cholesky.order);
    const PackedRows<T>& train = starts_.problem.train;
    const double residuals = train.total_weight * static_cast<double>(train.columns.target_count());
    for (Index s = 0; s < L::starts; ++s) {
      if (!starts_.running(s)) continue;
      Start& start = starts_.records[s];
      const double effective = std::max(order - decay[s] * trace[s], 0.0),
                   squares = 2 * start.misfit;
      double wanted = effective / norm[s] * squares / std::max(residuals - effective, 1.0);
      if (std::isfinite(wanted)) {
        start.effective_weights = effective;
        start.evidence = 0.5 * (order * std::log(decay[s]) - log_determinant[s] -
                                residuals * std::log(squares + decay[s] * norm[s]));
      } else {  // the decay is too small for this precision to factorise
        wanted = 2 * decay[s];
      }
      // Early estimates are wild, so the decay follows them at a limited pace; only first weights
      // that fit already may drop it at once. It stops falling before the net can fit every row.
      double least = start.epoch == 0 ? 0 : decay[s] / 2;
      if (residuals - effective < 1 + 0.05 * residuals) least = decay[s];
      start.decay = std::clamp(std::clamp(wanted, least, decay[s] * 2), 1e-14, 1e10);
    }
    return true;
  }

  StartPack<L>& starts_;
  const Index size_;
  System system_;
  Buffer<T> slope_, uphill_, trial_;
};

}  // namespace BPFAST_ISA
}  // namespace bpfast
