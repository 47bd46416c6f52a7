// The register-tiled product behind every layer, gradient and factorisation.
#pragma once

#include <array>
#include <utility>

#include "lanes.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

// Element (i, k) is at data + i * outer + k * inner: a pack, or one number for all lanes.
template <class T>
struct Operand {
  const T* data;
  Index outer, inner;
  bool broadcast = false;

  Operand transposed() const { return {data, inner, outer, broadcast}; }
};

template <class T>
struct Result {
  T* data;
  Index row, column;
};

enum class Write { subtract = -1, assign = 0, add = 1 };

namespace detail {

inline constexpr int tile_rows = vector_registers == 32 ? 6 : 4;
inline constexpr int tile_columns = vector_registers == 32 ? 4 : 3;

// Covers m x n results with tiles of Rows x Columns, which stay in registers along k.
template <class T, bool Broadcast, int Rows, int Columns>
void tiles(Index m, Index n, Index depth, const Operand<T>& left, const Operand<T>& right,
           const Result<T>& result, Write write) {
  using P = Pack<T>;
  const Operand<T> a = left, b = right;  // copies, which the stores below cannot alias
  const Result<T> c = result;
  for (Index j = 0; j < n; j += Columns) {
    for (Index i = 0; i < m; i += Rows) {
      P sums[Rows][Columns];
      BPFAST_UNROLL for (int r = 0; r < Rows; ++r) {
        BPFAST_UNROLL for (int s = 0; s < Columns; ++s) sums[r][s] = 0.0;
      }
      const T* from_a = a.data + i * a.outer;
      const T* from_b = b.data + j * b.outer;
      Index remaining = depth;
      do {
        P column[Columns];
        BPFAST_UNROLL for (int s = 0; s < Columns; ++s) column[s] = P::load(from_b + s * b.outer);
        BPFAST_UNROLL for (int r = 0; r < Rows; ++r) {
          const T* at = from_a + r * a.outer;
          const P factor = Broadcast ? P::broadcast(at) : P::load(at);
          BPFAST_UNROLL for (int s = 0; s < Columns; ++s) {
            sums[r][s] = mul_add(factor, column[s], sums[r][s]);
          }
        }
        from_a += a.inner;
        from_b += b.inner;
      } while (--remaining > 0);
      T* to = c.data + i * c.row + j * c.column;
      if (write == Write::assign) {
        BPFAST_UNROLL for (int r = 0; r < Rows; ++r, to += c.row) {
          BPFAST_UNROLL for (int s = 0; s < Columns; ++s) sums[r][s].store(to + s * c.column);
        }
      } else {
        const P sign = static_cast<double>(write);
        BPFAST_UNROLL for (int r = 0; r < Rows; ++r, to += c.row) {
          BPFAST_UNROLL for (int s = 0; s < Columns; ++s) {
            mul_add(sign, sums[r][s], P::load(to + s * c.column)).store(to + s * c.column);
          }
        }
      }
    }
  }
}

template <class T, bool Broadcast, int... N>
constexpr auto tile_table(std::integer_sequence<int, N...>) {
  return std::array{&tiles<T, Broadcast, N / tile_columns + 1, N % tile_columns + 1>...};
}

template <class T, bool Broadcast>
inline constexpr auto tiles_by_size =
    tile_table<T, Broadcast>(std::make_integer_sequence<int, tile_rows * tile_columns>{});

// The size of the next tiles along one side, and how much of what is `left` they cover. The last
// two share the remainder, since a thin tile cannot keep the multipliers busy.
template <Index Most>
BPFAST_INLINE std::pair<Index, Index> next_run(Index left) {
  if (left <= Most) return {left, left};
  if (left % Most == 0) return {Most, left};
  if (left > 2 * Most) return {Most, left - left % Most - Most};
  return {(left + 1) / 2, left % 2 == 0 ? left : (left + 1) / 2};
}

}  // namespace detail

// c(i, j) = sum over k < depth of a(i, k) * b(j, k), lane by lane. At most one side broadcasts.
template <class T>
BPFAST_INLINE void product(Index m, Index n, Index depth, Operand<T> a, Operand<T> b, Result<T> c,
                           Write write = Write::assign) {
  using namespace detail;
  if (depth <= 0) return;
  if (b.broadcast) {
    std::swap(a, b);
    std::swap(m, n);
    std::swap(c.row, c.column);
  }
  const auto& table = a.broadcast ? tiles_by_size<T, true> : tiles_by_size<T, false>;
  for (Index j = 0; j < n;) {
    const auto [columns, width] = next_run<tile_columns>(n - j);
    for (Index i = 0; i < m;) {
      // The stores of a shallow tile hold up the next one, and fewer at a time hide better.
      const auto [rows, height] = depth <= 8 ? next_run<4>(m - i) : next_run<tile_rows>(m - i);
      table[(rows - 1) * tile_columns + columns - 1](
          height, width, depth, {a.data + i * a.outer, a.outer, a.inner},
          {b.data + j * b.outer, b.outer, b.inner},
          {c.data + i * c.row + j * c.column, c.row, c.column}, write);
      i += height;
    }
    j += width;
  }
}

}  // namespace BPFAST_ISA
}  // namespace bpfast
