// The data that crosses into the kernel. src/bpfast/kernels/contract.py defines each field;
// the bindings refuse arrays whose layout differs from these structs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

// Builds for different instruction sets may share a process, so each names its own types.
#ifndef BPFAST_ISA
#define BPFAST_ISA native
#endif

namespace bpfast {
inline namespace BPFAST_ISA {

using Index = std::ptrdiff_t;

enum class Activation : std::int64_t;  // activation.hpp lists them
enum class Loss : std::int64_t { squared, cross_entropy };
enum class Source : std::int64_t { values, slopes, free_run };
enum class Method : std::int64_t { gd, adam, rprop, lbfgs, lm };
enum class Status : std::int64_t {
  running,
  goal,
  epochs,
  converged,
  early_stop,
  max_time,
  dropped,
  diverged,
  not_run
};

// A start's vectors. The optimiser's own follow from `memory_slot` on.
enum Slot : Index { weights_slot, kept_slot, gradient_slot, memory_slot };

struct Settings {
  Method method;
  std::int64_t epochs, patience, batch_size, check_every, anneal, bayesian;
  double goal, tolerance, learning_rate, momentum;
};

inline constexpr Index lbfgs_pairs = 10;

inline Index memory_vectors(const Settings& settings) {
  switch (settings.method) {
    case Method::gd: return settings.momentum != 0;
    case Method::lbfgs: return 2 * lbfgs_pairs;
    case Method::lm: return 0;
    case Method::adam:
    case Method::rprop: return 2;
  }
  return 0;
}

struct Start {
  Status status;
  std::int64_t epoch, recorded, kept_epoch;
  double misfit, first_loss, kept_loss, kept_validation;
  double decay, damping, objective, evidence, effective_weights;
};

// The weights of a layer, or the direct links. They are stored unit by unit, each unit's bias
// after its inputs' weights.
struct WeightMatrix {
  Index units, inputs;
  Index fan_in;  // the inputs, and the bias if there is one
  Index first_weight;
  Index reads, feeds;  // the layer whose inputs it reads, and the one whose sums it adds to
};

// Layer l maps sizes[l] values to sizes[l + 1].
struct Shape {
  std::vector<Index> sizes;
  Activation activation, output;
  bool direct = false;  // the inputs also feed the last layer's sums; needs a hidden layer

  Index layers() const { return static_cast<Index>(sizes.size()) - 1; }
  Index inputs() const { return sizes.front(); }
  Index outputs() const { return sizes.back(); }
  Index units(Index layer) const { return sizes[layer + 1]; }
  Index fan_in(Index layer) const { return sizes[layer] + 1; }
  Activation activation_of(Index layer) const {
    return layer + 1 == layers() ? output : activation;
  }
  Index widest() const { return *std::max_element(sizes.begin() + 1, sizes.end()); }
  Index first_weight(Index layer) const {
    Index count = 0;
    for (Index l = 0; l < layer; ++l) count += units(l) * fan_in(l);
    return count;
  }
  Index weights() const { return first_weight(layers()) + direct * inputs() * outputs(); }

  // One for each layer, then one for any direct links.
  Index matrices() const { return layers() + direct; }
  WeightMatrix matrix(Index m) const {
    if (m == layers()) return {outputs(), inputs(), inputs(), first_weight(m), 0, m - 1};
    return {units(m), sizes[m], fan_in(m), first_weight(m), m, m};
  }
  // A group is one column of one matrix.
  Index weight_groups() const {
    Index count = 0;
    for (Index m = 0; m < matrices(); ++m) count += matrix(m).fan_in;
    return count;
  }
};

// Where the parts of a row begin: inputs, a one, targets and weights.
struct ColumnOffsets {
  Index one, targets, weights;
  Index weight_step;  // from one target's weight to the next one's: 0 if they share it, else 1
  Index width;
  Source source;

  static ColumnOffsets of(Index inputs, Index outputs, bool cell_weights = false,
                          Source source = Source::values) {
    const bool slopes = source == Source::slopes, by_cell = cell_weights || slopes;
    const Index first = inputs + 1 + (source == Source::free_run);
    const Index count = outputs * (slopes ? 1 + inputs : 1);
    return {inputs, first, first + count, by_cell, first + count + (by_cell ? count : 1), source};
  }
  Index anchor() const { return one + 1; }  // of a free run
  Index target_count() const { return weights - targets; }
  Index weight_of(Index target) const { return weights + target * weight_step; }
};

// data[pack][column][row in pack]
template <class T>
struct PackedRows {
  const T* data = nullptr;
  ColumnOffsets columns{};
  Index rows = 0, pack_rows = 1;
  double total_weight = 0;      // of the rows; a row's weight is the mean of its cells'
  const T* feedback = nullptr;  // of a free run: [input][past output]
  Index past_outputs = 0;
};

template <class T>
struct Problem {
  Shape shape;
  Loss loss;
  Settings settings;
  PackedRows<T> train, validation;  // with the same columns
  Index block_packs;                // packs of rows that a pass holds at once
  bool dual;                        // Levenberg-Marquardt works with J J' in place of J' J
  std::vector<bool> turned = {};    // by layer: the lanes of its gradient run along its inputs

  bool is_turned(Index layer) const { return layer < Index(turned.size()) && turned[layer]; }
};

template <class T>
struct State {
  Start* starts;
  T* vectors;  // [start][slot][weight]
  Index slots;
  const T* noise;   // [start][row][output], or null
  double* history;  // [start][mark]
  const std::int64_t* marks;
  Index mark_count;
  const T* decay_factors = nullptr;  // [start][group of weights], or null for all ones
};

// Set by another thread to make a call return early.
struct CancelFlag {
  const volatile std::int32_t* flag = nullptr;
  bool raised() const { return flag != nullptr && *flag != 0; }
};

inline Index divide_up(Index count, Index size) { return (count + size - 1) / size; }

}  // namespace BPFAST_ISA
}  // namespace bpfast
