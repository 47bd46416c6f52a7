// The kernel's training call: take a block of starts to a given epoch.
#pragma once

#include "dual_system.hpp"
#include "first_order.hpp"
#include "formed_system.hpp"
#include "lbfgs.hpp"
#include "levenberg_marquardt.hpp"
#include "primal_system.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

struct Assignment {
  const std::int64_t* starts;  // all running, and all at one epoch
  Index count;
  Index until;
  const std::int32_t* orders;  // [epoch from the current one][row] for mini-batches, else null
  CancelFlag cancel;
  Team team = {};
};

namespace detail {

template <class L, class Optimiser>
void run_epochs(StartPack<L>& starts, Optimiser& optimiser, const Assignment& job) {
  const Settings& settings = starts.settings;
  const Index rows = starts.problem.train.rows;
  if (starts.records[0].epoch < 0) {
    const bool needs_gradient = settings.batch_size == 0 && settings.epochs > 0;
    if (!starts.misfit.on_training(starts.weights(),
                                   needs_gradient ? starts.gradient() : nullptr) ||
        !starts.check(0, true))
      return;
  }
  // A step that may end half-way needs the weights before it kept. A first-order step on one
  // block of rows always ends, and is so short that the copy would show.
  const bool always_keep = settings.method >= Method::lbfgs || settings.batch_size > 0 ||
                           rows > starts.problem.block_packs * L::rows;
  const std::int32_t* order = job.orders;
  for (Index epoch = starts.records[0].epoch + 1; epoch <= job.until && starts.any_running();
       ++epoch) {
    if (!optimiser.step(epoch - 1, order)) return;
    if (order != nullptr) order += rows;
    const bool leaving = job.cancel.raised();
    if (epoch % settings.check_every == 0 || epoch == settings.epochs) {
      if (!starts.check(epoch, always_keep || leaving || epoch == job.until)) return;
    }
    if (leaving) return;
  }
}

template <class Optimiser, class L>
void run_packs(StartPack<L>& starts, const Assignment& job) {
  Optimiser optimiser(starts);
  for (Index first = 0; first < job.count && !job.cancel.raised(); first += L::starts) {
    starts.load(job.starts + first, std::min(L::starts, job.count - first));
    run_epochs(starts, optimiser, job);
    starts.store();
  }
}

}  // namespace detail

template <Across across, class T>
void advance(const Problem<T>& problem, const State<T>& state, const Assignment& job) {
  using L = Layout<T, across>;
  StartPack<L> starts(problem, state, job.cancel, job.team);
  if (problem.settings.method == Method::lbfgs) detail::run_packs<Lbfgs<L>>(starts, job);
  else if (problem.settings.method != Method::lm) detail::run_packs<FirstOrder<L>>(starts, job);
  else if (starts.misfit.source)
    detail::run_packs<LevenbergMarquardt<L, FormedSystem<L>>>(starts, job);
  else if (problem.dual) detail::run_packs<LevenbergMarquardt<L, DualSystem<L>>>(starts, job);
  else detail::run_packs<LevenbergMarquardt<L, PrimalSystem<L>>>(starts, job);
}

}  // namespace BPFAST_ISA
}  // namespace bpfast
