// Every method in both layouts, on shapes that fit no tile. cpp/tests/run builds it once for each
// value of REAL.
#include <cstdio>
#include <string>

#include "trial.hpp"

namespace {

using T = REAL;
constexpr Index epochs = 8;
constexpr double tolerance = sizeof(T) == 8 ? 1e-11 : 1e-4;

std::string context;
int checks = 0, failures = 0;

void check(bool holds, const char* what) {
  ++checks;
  if (holds) return;
  ++failures;
  std::printf("FAILED %s: %s\n", context.c_str(), what);
}

bool near(double a, double b, double within = tolerance) {
  return std::abs(a - b) <= within * (1 + std::abs(b));
}

template <Across across>
void test_gradient(const Case& c) {
  Trial<T, across> trial(c);
  trial.advance_to(0);
  const Index last = c.starts - 1;
  const auto rows = trial.noisy_rows(last);
  const Values gradient = trial.vector(last, gradient_slot);
  for (Index w = 0; w < c.shape.weights(); ++w) {
    const auto moved = [&](double by) {
      Values weights = trial.vector(last, weights_slot);
      weights[w] += by;
      return reference::misfit(c.shape, weights, rows, trial.feedback);
    };
    // The reference's slopes are differences themselves, so their misfit is less exact.
    const bool rough = c.source == Source::slopes;
    const double step = rough ? 1e-4 : 1e-6, within = std::max(tolerance, rough ? 1e-5 : 1e-7);
    check(near(gradient[w], (moved(step) - moved(-step)) / (2 * step), within),
          "the gradient matches finite differences");
  }
}

template <Across across>
void test_training(const Case& c) {
  Trial<T, across> whole(c), split(c), untrained(c);
  whole.advance_to(epochs);
  for (Index until : {Index(0), Index(3), epochs}) split.advance_to(until);
  for (Index s = 0; s < c.starts; ++s) {
    const auto rows = whole.noisy_rows(s);
    const Start& record = whole.records[s];
    const Values kept = whole.vector(s, kept_slot);
    const double before =
        reference::misfit(c.shape, untrained.vector(s, kept_slot), rows, whole.feedback);
    const double after = reference::misfit(c.shape, kept, rows, whole.feedback);
    check(record.status != Status::running && record.status != Status::diverged, "it ends well");
    // A Bayesian start may give up some fit for smaller weights.
    const Values first = untrained.vector(s, kept_slot), factors = whole.decay_factors(s);
    double added = 0;
    for (std::size_t w = 0; c.settings.bayesian && w < kept.size(); ++w)
      added += record.decay * factors[w] * (kept[w] * kept[w] - first[w] * first[w]) / 2;
    check(c.validated || after + std::min(added, 0.0) < before,
          "the misfit or the objective falls");
    check(near(record.kept_loss / record.first_loss, after / before),
          "the kept loss belongs to the kept weights");
    check(kept == split.vector(s, kept_slot), "three calls give the bits of one");
  }
}

template <Across across>
void test_decay(const Case& c) {
  Trial<T, across> trial(c);
  const Index last = c.starts - 1;
  trial.records[last].decay = 10;
  trial.advance_to(0);
  const Values before = trial.vector(last, weights_slot),
               gradient = trial.vector(last, gradient_slot);
  trial.advance_to(1);
  const Values after = trial.vector(last, weights_slot), factors = trial.decay_factors(last);
  for (Index w = 0; w < c.shape.weights(); ++w) {
    const double slope = gradient[w] + 10 * factors[w] * before[w];
    check(near(after[w], before[w] - c.settings.learning_rate * slope),
          "each weight decays by its group's factor");
  }
}

template <Across across>
void test_dual_matches_primal(Case c) {
  Trial<T, across> dual(c);
  c.dual = false;
  Trial<T, across> primal(c);
  dual.advance_to(1);
  primal.advance_to(1);
  const Values a = dual.vector(c.starts - 1, weights_slot),
               b = primal.vector(c.starts - 1, weights_slot);
  for (Index w = 0; w < c.shape.weights(); ++w)
    check(near(a[w], b[w], 100 * tolerance), "both forms of lm take the same step");
}

#ifdef __SANITIZE_ADDRESS__
extern "C" int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void*,
                                                                           std::size_t),
                                                         void (*on_free)(const volatile void*));

long allocations = 0;
const int hooked = __sanitizer_install_malloc_and_free_hooks(
    [](const volatile void*, std::size_t) { ++allocations; }, [](const volatile void*) {});

template <Across across>
void test_allocations(const Case& c) {
  const auto count = [&](Index until, Index starts) {
    Trial<T, across> trial(c);
    const long before = allocations;
    trial.advance_to(until, starts);
    return allocations - before;
  };
  const long setting_up = count(0, 1);
  check(hooked && setting_up > 0, "allocations are being counted");
  check(count(epochs, c.starts) == setting_up, "neither epochs nor further starts allocate");
}
#else
template <Across>
void test_allocations(const Case&) {}  // only the sanitizer's allocator can count them
#endif

template <Across across>
void test_all(const Case& c) {
  if (c.settings.method == Method::lbfgs) test_gradient<across>(c);
  if (c.settings.method == Method::gd && c.settings.batch_size == 0) test_decay<across>(c);
  if (c.dual) test_dual_matches_primal<across>(c);
  test_training<across>(c);
  test_allocations<across>(c);
}

struct Optimiser {
  const char* name;
  Method method;
  Index batch_size = 0;
  double momentum = 0;
  bool bayesian = false, dual = false;
};

const Optimiser optimisers[] = {
    {"gd", Method::gd},
    {"on-line gd with momentum", Method::gd, 1, 0.5},
    {"adam", Method::adam, 0, 0.9},
    {"adam in batches", Method::adam, 3, 0.9},
    {"rprop", Method::rprop},
    {"lbfgs", Method::lbfgs},
    {"lm", Method::lm},
    {"dual lm", Method::lm, 0, 0, false, true},
    {"Bayesian lm", Method::lm, 0, 0, true},
    {"dual Bayesian lm", Method::lm, 0, 0, true, true},
};

using A = Activation;
const Case problems[] = {
    {{{1, 1}, A::tanh, A::linear}, 4, 1, {}, false, false, false},
    {{{1, 1, 1}, A::logistic, A::logistic}, 5, 3, {}, false, false, false},
    {{{3, 7, 1}, A::tanh, A::linear}, 83, 9, {}, false, true, false},
    {{{5, 3, 2, 3}, A::relu, A::linear}, 17, 17, {}, false, false, true},
    {{{2, 13, 2}, A::logistic, A::tanh}, 7, 2, {}, false, true, true},
    {{{17, 5, 1, 4, 1}, A::tanh, A::linear}, 33, 5, {}, false, false, false},
    {{{4, 6, 5}, A::relu, A::softmax}, 41, 3, {}, false, false, false},
    // With direct links; the last two flags ask for cell weights and decay factors.
    {{{3, 5, 1}, A::sin, A::linear, true}, 29, 9, {}, false, true, false, false, true},
    {{{9, 3, 1, 5, 3}, A::softplus, A::sin, true}, 23, 5, {}, false, true, true, true, true},
    {{{2, 3, 7}, A::linear, A::linear, true}, 7, 2, {}, false, false, false, true, false},
    {{{4, 6, 5}, A::softplus, A::softmax, true}, 19, 3, {}, false, false, false, false, true},
    // The other sources of residuals.
    {{{3, 5, 1}, A::sin, A::linear, true},
     7,
     9,
     {},
     false,
     false,
     true,
     true,
     true,
     false,
     Source::slopes},
    {{{2, 7, 5, 2}, A::tanh, A::logistic},
     71,
     2,
     {},
     false,
     false,
     false,
     true,
     false,
     false,
     Source::slopes},
    {{{4, 3, 1}, A::tanh, A::linear, true},
     101,
     9,
     {},
     false,
     false,
     true,
     false,
     true,
     false,
     Source::free_run},
    {{{3, 5, 3, 2}, A::softplus, A::tanh},
     13,
     2,
     {},
     false,
     false,
     false,
     true,
     false,
     false,
     Source::free_run},
};

}  // namespace

int main() {
  for (const Optimiser& o : optimisers) {
    for (Case c : problems) {
      if (o.method == Method::lm && c.shape.output == A::softmax) continue;
      if (c.source == Source::free_run && o.batch_size > 0) continue;
      c.dual = o.dual;
      c.settings = {o.method,
                    epochs,
                    /*patience=*/3,
                    o.batch_size,
                    /*check_every=*/1,
                    /*anneal=*/0,
                    o.bayesian,
                    /*goal=*/0,
                    std::numeric_limits<T>::epsilon(),
                    /*learning_rate=*/0.002,
                    o.momentum};
      const std::string name = o.name + (" on " + std::to_string(c.rows) + " rows, across ");
      context = name + "starts";
      test_all<Across::starts>(c);
      if (c.source == Source::free_run) continue;  // its lanes must hold starts
      context = name + "rows";
      test_all<Across::rows>(c);
      context += ", turned";
      c.turned = true;
      test_all<Across::rows>(c);
    }
  }
  std::printf("%d of %d checks failed, with %d lanes of %d bits\n", failures, checks,
              int(Pack<T>::lanes), int(8 * sizeof(T)));
  return failures > 0;
}
