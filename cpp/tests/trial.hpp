// A seeded training problem with all its arrays. Each has exactly its size, so that
// AddressSanitizer sees any step past the end.
#pragma once

#include <bpfast/advance.hpp>
#include <numeric>
#include <random>

#include "reference.hpp"

using namespace bpfast;
using reference::Row;
using reference::Values;

struct Case {
  Shape shape;
  Index rows, starts;
  Settings settings;
  bool dual, noisy, validated;
  bool cell_weights = false, decay_factors = false;
  bool turned = false;  // every layer's gradient
  Source source = Source::values;
};

template <class T, Across across>
class Trial {
  using L = Layout<T, across>;

 public:
  std::vector<Row> rows, validation_rows;
  std::vector<Start> records;
  std::vector<T> vectors;
  Values feedback;  // of a free run

  explicit Trial(const Case& c)
      : columns_(ColumnOffsets::of(c.shape.inputs(), c.shape.outputs(), c.cell_weights, c.source)),
        weight_count_(c.shape.weights()),
        slots_(memory_slot + memory_vectors(c.settings)) {
    rows = draw_rows(c.shape, c.rows);
    validation_rows = draw_rows(c.shape, c.validated ? 5 : 0);
    problem_ = {c.shape,
                c.shape.output == Activation::softmax ? Loss::cross_entropy : Loss::squared,
                c.settings,
                table(rows, c.settings.batch_size ? 1 : L::rows, train_),
                table(validation_rows, L::rows, validation_),
                /*block_packs=*/5,
                c.dual,
                std::vector<bool>(c.shape.layers(), c.turned)};
    if (c.source == Source::free_run) {
      problem_.train.past_outputs = 3 * c.shape.outputs();
      feedback_.resize(c.shape.inputs() * problem_.train.past_outputs);
      for (T& value : feedback_) value = draw(0.3);
      problem_.train.feedback = feedback_.data();
      feedback.assign(feedback_.begin(), feedback_.end());
    }

    Start fresh{};
    fresh.epoch = -1;
    fresh.kept_loss = fresh.kept_validation = fresh.objective = INFINITY;
    fresh.evidence = -INFINITY;
    fresh.decay = 0.01;
    fresh.damping = 0.01 * problem_.train.total_weight;
    records.assign(c.starts, fresh);
    vectors.assign(c.starts * slots_ * weight_count_, 0);
    for (Index s = 0; s < c.starts; ++s) {
      for (Index w = 0; w < weight_count_; ++w) {
        at(s, weights_slot)[w] = at(s, kept_slot)[w] = draw(0.7);
        if (c.settings.method == Method::rprop) at(s, memory_slot)[w] = T(0.01);
      }
    }
    noise_.resize(c.noisy ? c.starts * c.rows * c.shape.outputs() : 0);
    for (T& value : noise_) value = draw(0.1);
    decay_factors_.resize(c.decay_factors ? c.starts * c.shape.weight_groups() : 0);
    for (T& value : decay_factors_) value = std::exp(draw(1));
    history_.resize(c.starts * marks_.size());
    orders_.resize(c.settings.epochs * c.rows);
    for (auto order = orders_.begin(); order != orders_.end(); order += c.rows) {
      std::iota(order, order + c.rows, 0);
      std::shuffle(order, order + c.rows, random_);
    }
    running_.reserve(c.starts);
  }

  // Takes at most `count` of the running starts, which must be at one epoch.
  void advance_to(Index until, std::size_t count = -1) {
    running_.clear();
    for (std::size_t s = 0; s < records.size() && running_.size() < count; ++s)
      if (records[s].status == Status::running) running_.push_back(s);
    if (running_.empty()) return;
    const Index epoch = std::max<Index>(records[running_[0]].epoch, 0);
    const State<T> state{records.data(),
                         vectors.data(),
                         slots_,
                         noise_.empty() ? nullptr : noise_.data(),
                         history_.data(),
                         marks_.data(),
                         Index(marks_.size()),
                         decay_factors_.empty() ? nullptr : decay_factors_.data()};
    const auto* orders = problem_.settings.batch_size ? &orders_[epoch * rows.size()] : nullptr;
    advance<across>(problem_, state, {running_.data(), Index(running_.size()), until, orders, {}});
  }

  Values vector(Index start, Slot slot) { return {at(start, slot), at(start, slot + 1)}; }

  // For each weight of a start.
  Values decay_factors(Index start) const {
    if (decay_factors_.empty()) return Values(weight_count_, 1);
    const Shape& shape = problem_.shape;
    const T* group = &decay_factors_[start * shape.weight_groups()];
    Values factors;
    for (Index layer = 0; layer < shape.layers(); group += shape.fan_in(layer++))
      for (Index u = 0; u < shape.units(layer); ++u)
        factors.insert(factors.end(), group, group + shape.fan_in(layer));
    for (Index o = 0; shape.direct && o < shape.outputs(); ++o)
      factors.insert(factors.end(), group, group + shape.inputs());
    return factors;
  }

  // The rows as start `start` sees them.
  std::vector<Row> noisy_rows(Index start) const {
    std::vector<Row> seen = rows;
    if (noise_.empty()) return seen;
    const T* noise = &noise_[start * rows.size() * rows[0].y.size()];
    for (Row& row : seen)
      for (double& target : row.y) target += *noise++;
    return seen;
  }

 private:
  T* at(Index start, Index slot) {
    return vectors.data() + (start * slots_ + slot) * weight_count_;
  }
  T draw(double size) { return T(std::uniform_real_distribution(-size, size)(random_)); }

  std::vector<Row> draw_rows(const Shape& shape, Index count) {
    std::vector<Row> drawn(count);
    for (Row& row : drawn) {
      for (Index i = 0; i < shape.inputs(); ++i) row.x.push_back(draw(1));
      for (Index o = 0; o < shape.outputs(); ++o) {
        const bool is_class = o == Index((row.x[0] + 1) / 2 * shape.outputs());
        const T smooth = T(0.5 + 0.4 * std::sin((o + 2) * row.x[0]));
        row.y.push_back(shape.output == Activation::softmax ? is_class : smooth);
      }
      while (Index(row.y.size()) < columns_.target_count()) row.y.push_back(draw(0.5));
      row.anchor = draw(1) > 0.6;
      for (Index c = columns_.weights; c < columns_.width; ++c)
        row.weights.push_back(T(1 + draw(0.5)));
    }
    return drawn;
  }

  PackedRows<T> table(const std::vector<Row>& from, Index pack_rows, std::vector<T>& data) const {
    const Index count = from.size(), width = columns_.width;
    data.assign(divide_up(count, pack_rows) * pack_rows * width, 0);
    double total = 0;
    for (Index r = 0; r < count; ++r) {
      const auto& [x, y, weights, anchor] = from[r];
      Values cells = x;
      cells.push_back(1);
      if (columns_.source == Source::free_run) cells.push_back(anchor);
      cells.insert(cells.end(), y.begin(), y.end());
      cells.insert(cells.end(), weights.begin(), weights.end());
      for (Index c = 0; c < width; ++c)
        data[(r / pack_rows * width + c) * pack_rows + r % pack_rows] = T(cells[c]);
      total += std::accumulate(weights.begin(), weights.end(), 0.0) / weights.size();
    }
    return {data.data(), columns_, count, pack_rows, total};
  }

  const ColumnOffsets columns_;
  const Index weight_count_, slots_;
  std::mt19937 random_{1};
  Problem<T> problem_;
  std::vector<T> train_, validation_, noise_, decay_factors_, feedback_;
  std::vector<double> history_;
  std::vector<std::int64_t> marks_{0, 1, 4}, running_;
  std::vector<std::int32_t> orders_;
};
