// The table of activations: each has a code, a formula, and a case in with_activation.
#pragma once

#include "elementary.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

// The codes of src/bpfast/kernels/activations.py.
enum class Activation : std::int64_t { linear, tanh, logistic, relu, softmax, softplus, sin };

// A formula has one of two forms. If its slope follows cheaply from its output `a`, it gives
// value(x) and times_slope(delta, a). Otherwise it gives value_and_slope(x), and the forward pass
// keeps each slope beside its value. Both give curvature(a, slope), the second derivative.
namespace formula {

template <class Self>
struct SlopeFromOutput {
  static constexpr bool keeps_slope = false;
  // For callers that know delta * a already, which can save a multiplication.
  template <class P>
  BPFAST_INLINE static P times_slope_given(P delta, P a, P /*delta_a*/) {
    return Self::times_slope(delta, a);
  }
};

struct KeepsSlope {
  static constexpr bool keeps_slope = true;
  template <class P>
  BPFAST_INLINE static P times_slope(P delta, P slope) {
    return delta * slope;
  }
};

struct Linear : SlopeFromOutput<Linear> {
  template <class P>
  BPFAST_INLINE static P value(P x) {
    return x;
  }
  template <class P>
  BPFAST_INLINE static P times_slope(P delta, P) {
    return delta;
  }
  template <class P>
  BPFAST_INLINE static P curvature(P, P) {
    return 0.0;
  }
};

struct Tanh : SlopeFromOutput<Tanh> {
  template <class P>
  BPFAST_INLINE static P value(P x) {
    const ExpParts<P> e(x, 2);
    const P below = e.power - 1.0, above = e.power + 1.0;
    return mul_add(below, e.even, above * e.odd) / mul_add(above, e.even, below * e.odd);
  }
  template <class P>
  BPFAST_INLINE static P times_slope(P delta, P a) {
    return delta * ((1.0 + a) * (1.0 - a));
  }
  template <class P>
  BPFAST_INLINE static P times_slope_given(P delta, P a, P delta_a) {
    return mul_sub(delta_a, a, delta);
  }
  template <class P>
  BPFAST_INLINE static P curvature(P a, P slope) {
    return -2.0 * a * slope;
  }
};

struct Logistic : SlopeFromOutput<Logistic> {
  template <class P>
  BPFAST_INLINE static P value(P x) {
    const ExpParts<P> e(x, -1);
    const P top = e.even - e.odd;
    return top / mul_add(e.power, e.even + e.odd, top);
  }
  template <class P>
  BPFAST_INLINE static P times_slope(P delta, P a) {
    return delta * (a * (1.0 - a));
  }
  template <class P>
  BPFAST_INLINE static P times_slope_given(P, P a, P delta_a) {
    return mul_sub(delta_a, a, delta_a);
  }
  template <class P>
  BPFAST_INLINE static P curvature(P a, P slope) {
    return (1.0 - 2.0 * a) * slope;
  }
};

struct Relu : SlopeFromOutput<Relu> {
  template <class P>
  BPFAST_INLINE static P value(P x) {
    return at_least(x, 0.0);
  }
  template <class P>
  BPFAST_INLINE static P times_slope(P delta, P a) {
    return if_positive(a, delta, 0.0);
  }
  template <class P>
  BPFAST_INLINE static P curvature(P, P) {
    return 0.0;
  }
};

// max(x, 0) + log(1 + exp(-|x|)), which cannot overflow.
struct Softplus : KeepsSlope {
  template <class P>
  BPFAST_INLINE static std::pair<P, P> value_and_slope(P x) {
    const ExpParts<P> e(at_least(x, 0.0 - x), -1);
    const P top = e.power * (e.even + e.odd), bottom = e.even - e.odd;
    return {at_least(x, 0.0) + log1p_of_ratio(top, bottom),
            if_positive(x, bottom, top) / (top + bottom)};
  }
  template <class P>
  BPFAST_INLINE static P curvature(P, P slope) {
    return slope * (1.0 - slope);
  }
};

struct Sin : KeepsSlope {
  template <class P>
  BPFAST_INLINE static std::pair<P, P> value_and_slope(P x) {
    return sine_and_cosine(x);
  }
  template <class P>
  BPFAST_INLINE static P curvature(P a, P) {
    return 0.0 - a;
  }
};

}  // namespace formula

// Calls body(formula), so that its loops hold no branch. An unknown code calls nothing.
template <class Body>
BPFAST_INLINE void with_activation(Activation kind, Body body) {
  switch (kind) {
    case Activation::linear:
    case Activation::softmax:  // it mixes a layer's units, so softmax() applies it afterwards
      return body(formula::Linear{});
    case Activation::tanh: return body(formula::Tanh{});
    case Activation::logistic: return body(formula::Logistic{});
    case Activation::relu: return body(formula::Relu{});
    case Activation::softplus: return body(formula::Softplus{});
    case Activation::sin: return body(formula::Sin{});
  }
}

inline bool is_known(Activation kind) {
  bool known = false;
  with_activation(kind, [&](auto) { known = true; });
  return known;
}

inline bool keeps_slope(Activation kind) {
  bool keeps = false;
  with_activation(kind, [&](auto f) { keeps = f.keeps_slope; });
  return keeps;
}

// A formula that keeps its slope also stores that, at `slope`.
template <class Formula, class P>
BPFAST_INLINE P activated(Formula f, P x, [[maybe_unused]] typename P::Real* slope) {
  if constexpr (Formula::keeps_slope) {
    const auto both = f.value_and_slope(x);
    both.second.store(slope);
    return both.first;
  } else {
    return f.value(x);
  }
}

// Turns one pack of rows' logits, `span` apart, into probabilities. Returns log(sum(exp(logit))).
template <class T>
Pack<T> softmax(T* logits, Index classes, Index span) {
  using P = Pack<T>;
  T* end = logits + classes * span;
  P top = P::load(logits), partition = 0.0;
  for (T* at = logits; at < end; at += span) top = at_least(top, P::load(at));
  for (T* at = logits; at < end; at += span) {
    const P share = exponential(P::load(at) - top);
    partition = partition + share;
    share.store(at);
  }
  const P inverse = 1.0 / partition;
  for (T* at = logits; at < end; at += span) (P::load(at) * inverse).store(at);
  return top + logarithm(partition);
}

}  // namespace BPFAST_ISA
}  // namespace bpfast
