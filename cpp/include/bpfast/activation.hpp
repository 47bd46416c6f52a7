// Activations to within a few ulp, at one division each.
#pragma once

#include <cmath>
#include <type_traits>

#include "lanes.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

// exp(x) = power * (even + odd) / (even - odd), left undivided so that the logistic and tanh
// can merge that division with their own.
template <class P>
struct ExpParts {
  P power, even, odd;

  // Of exp(rate * x). The rate is a power of two, and costs nothing.
  BPFAST_INLINE ExpParts(P x, double rate) : power(0.0), even(0.0), odd(0.0) {
    constexpr bool wide = std::is_same_v<typename P::Real, double>;
    const double limit =
        (wide ? 690 : 80) / std::abs(rate);  // keeps power * even finite and normal
    // Adding this rounds to an integer and leaves the biased exponent in the low bits.
    constexpr double rounder = wide ? 0x1.8p52 + 1023 : 0x1.8p23 + 127;
    x = at_most(at_least(x, -limit), limit);
    const P shifted = mul_add(x, 1.4426950408889634 * rate, rounder);
    // ln 2 in one piece costs less than the rounding that x itself carries.
    const P r = mul_add(shifted - rounder, -0.6931471805599453 / rate, x);
    const P z = r * r;
    power = shifted.low_bits_as_exponent();
    // odd / even is a rational fit to tanh(rate * r / 2) on |rate * r| <= ln(2) / 2.
    const double square = rate * rate;
    if constexpr (wide) {
      constexpr double constant = 1008.3268626600201;
      even = mul_add(z + 112.03307494577514 / square, z, constant / (square * square));
      odd = r * mul_add(mul_add(z, 0.03331713825569165 * rate, 14.002918195388142 / rate), z,
                        constant / (2 * rate * square));
    } else {
      even = z + 10 / square;
      odd = r * mul_add(z, rate / 12, 5 / rate);
    }
  }
};

template <class P>
BPFAST_INLINE P exponential(P x) {
  const ExpParts<P> e(x, 1);
  return e.power * (e.even + e.odd) / (e.even - e.odd);
}

template <Activation kind, class P>
BPFAST_INLINE P activated(P x) {
  if constexpr (kind == Activation::logistic) {
    const ExpParts<P> e(x, -1);
    const P top = e.even - e.odd;
    return top / mul_add(e.power, e.even + e.odd, top);
  } else if constexpr (kind == Activation::tanh) {
    const ExpParts<P> e(x, 2);
    const P below = e.power - 1.0, above = e.power + 1.0;
    return mul_add(below, e.even, above * e.odd) / mul_add(above, e.even, below * e.odd);
  } else if constexpr (kind == Activation::relu) {
    return at_least(x, 0.0);
  } else {
    return x;
  }
}

// delta times the activation's slope, from its output `a`.
template <Activation kind, class T>
BPFAST_INLINE Pack<T> times_slope(Pack<T> delta, Pack<T> a) {
  if constexpr (kind == Activation::logistic) return delta * (a * (1.0 - a));
  else if constexpr (kind == Activation::tanh) return delta * ((1.0 + a) * (1.0 - a));
  else if constexpr (kind == Activation::relu) return if_positive(a, delta, 0.0);
  else return delta;
}

// The same where delta * a is known already, which saves a multiplication.
template <Activation kind, class T>
BPFAST_INLINE Pack<T> times_slope(Pack<T> delta, Pack<T> a, Pack<T> delta_a) {
  if constexpr (kind == Activation::logistic) return mul_sub(delta_a, a, delta_a);
  else if constexpr (kind == Activation::tanh) return mul_sub(delta_a, a, delta);
  else return times_slope<kind>(delta, a);
}

// Calls body(kind) with the activation as a constant, so that its loops hold no branch.
// Softmax counts as linear here: it is applied together with the cross-entropy.
template <class Body>
BPFAST_INLINE void with_activation(Activation kind, Body body) {
  using A = Activation;
  switch (kind) {
    case A::tanh: return body(std::integral_constant<A, A::tanh>{});
    case A::logistic: return body(std::integral_constant<A, A::logistic>{});
    case A::relu: return body(std::integral_constant<A, A::relu>{});
    default: return body(std::integral_constant<A, A::linear>{});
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
