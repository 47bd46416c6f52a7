// The library's front door: an exported model that predicts, differentiates and goes on training.
#pragma once

#include <array>
#include <stdexcept>
#include <type_traits>

#if defined(__AVX__) && !defined(__AVX2__)
#error "bpfast::Net cannot use AVX without AVX2: add -mavx2, or -mno-avx if the CPU lacks it"
#endif

// Files that were compiled for different registers must not share the library's functions.
#if !defined(BPFAST_ISA) && defined(__AVX512F__)
#define BPFAST_ISA avx512
#elif !defined(BPFAST_ISA) && defined(__AVX__)
#define BPFAST_ISA avx
#endif

// GCC 12 wrongly finds uninitialised values in its own AVX-512 header.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include "committee.hpp"
#include "refine.hpp"
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif

namespace bpfast {
inline namespace BPFAST_ISA {

namespace detail {

// Only the header of a model with units, floors, codes or fractions describes them.
template <class Description, class = void>
inline constexpr bool has_extras = false;
template <class Description>
inline constexpr bool has_extras<Description, std::void_t<decltype(Description::x_codes)>> = true;

// Values that stand for a gap.
class Codes {
 public:
  Codes() = default;
  Codes(const double* pairs, int count) {
    for (int k = 0; k < count; ++k)
      codes_.emplace_back(static_cast<Index>(pairs[2 * k]), pairs[2 * k + 1]);
  }

  // Copies values[row][column], with NaN for each code.
  void copy_as_gaps(const double* values, Index rows, Index columns,
                    std::vector<double>& to) const {
    to.assign(values, values + rows * columns);
    for (const auto& [column, code] : codes_) {
      for (Index at = column; at < rows * columns; at += columns)
        if (to[at] == code) to[at] = std::numeric_limits<double>::quiet_NaN();
    }
  }

 private:
  std::vector<std::pair<Index, double>> codes_;
};

}  // namespace detail

// All values are in original units, and all tables are stored row by row. Any number of threads
// may call the const members at once. A copy is independent, so one thread can refine a copy
// while the others go on predicting.
class Net {
 public:
  // From name_describe() in an exported header, whose comments explain its tables.
  template <class Description, class = decltype(Description::parameters)>
  explicit Net(const Description& model)
      : gaps_(model.x_gaps, model.x_gaps + model.n_inputs),  // missing? Export the model again
        parameters_(model.n_parameters) {
    const int* row = model.features;
    const auto read_encoding = [&](int count) {
      Encoding encoding;
      for (int f = 0; f < count; ++f, row += 2 + places_in_row) {
        encoding.push_back(
            {row[0], static_cast<Transform>(row[1]), 0, 1, -infinity, infinity, nan});
        std::copy_n(row + 2, places_in_row, places_.emplace_back().begin());
        places_.back().back() = -1;
      }
      return encoding;
    };
    for (int e = 0; e < model.n_encodings; ++e)
      committee_.encodings.push_back(read_encoding(model.n_features[e]));
    targets_ = read_encoding(model.n_features[model.n_encodings]);
    committee_.inputs = model.n_inputs;
    committee_.y_offset = committee_.y_scale = std::vector<double>(targets_.size());
    floors_.assign(targets_.size(), -infinity);
    if constexpr (detail::has_extras<Description>) {
      for (std::size_t f = 0; f < places_.size(); ++f) places_[f].back() = model.unit_places[f];
      floor_places_.assign(model.floor_places, model.floor_places + outputs());
      x_codes_ = {model.x_codes, model.n_x_codes};
      y_codes_ = {model.y_codes, model.n_y_codes};
      for (Index o = 0; o < outputs(); ++o)
        if (model.fractions[o]) fractions_.push_back(o);
    }

    const int* sizes = model.sizes;
    for (int m = 0; m < model.n_members; ++m) {
      Committee::Member& member = committee_.members.emplace_back();
      const int* end = sizes + model.n_layers[m] + 1;
      member.shape = {{sizes, end},
                      static_cast<Activation>(model.activations[m]),
                      static_cast<Activation>(model.output_activations[m]),
                      model.direct[m] != 0};
      if (!is_known(member.shape.activation) || !is_known(member.shape.output))
        throw std::invalid_argument("bpfast::Net: the model needs a newer version of this library");
      member.weights.resize(member.shape.weights());
      member.encoding = model.encoding_of[m];
      for (Index o = 0; o < outputs(); ++o) {
        if (const double share = model.shares[m * outputs() + o]; share > 0) {
          member.outputs.push_back(o);
          member.shares.push_back(share);
        }
      }
      sizes = end;
    }
    set_parameters(model.parameters);
  }

  Index inputs() const { return committee_.inputs; }
  Index outputs() const { return committee_.outputs(); }

  // Weights and scaling, in the order that an exported name_predict_with takes.
  std::vector<double> parameters() const {
    std::vector<double> all = parameters_;
    auto to = all.begin();
    for (const auto& member : committee_.members)
      to = std::copy(member.weights.begin(), member.weights.end(), to);
    return all;
  }

  void set_parameters(const double* values) {
    std::copy_n(values, parameters_.size(), parameters_.begin());
    for (auto& member : committee_.members) {
      std::copy_n(values, member.weights.size(), member.weights.begin());
      values += member.weights.size();
    }
    auto places = places_.begin();
    for (Encoding& encoding : committee_.encodings)
      for (Feature& feature : encoding) set_fields(feature, *places++);
    for (Index o = 0; o < outputs(); ++o) {
      set_fields(targets_[o], *places++);
      committee_.y_offset[o] = targets_[o].offset;
      committee_.y_scale[o] = targets_[o].scale;
    }
    for (std::size_t o = 0; o < floor_places_.size(); ++o)
      if (floor_places_[o] >= 0) floors_[o] = parameters_[floor_places_[o]];
  }

  // A row gives NaN if an input is infinite, a gap (NaN or a code) where the model takes none, or
  // not positive under a log transform.
  void predict(const double* x, double* y, Index rows = 1) const { jacobian(x, y, nullptr, rows); }

  // dy_dx[row][output][input]
  void jacobian(const double* x, double* y, double* dy_dx, Index rows = 1) const {
    const Index n = inputs(), m = outputs();
    Prediction prediction(committee_, rows, dy_dx != nullptr);
    std::vector<double> chunk;  // a copy, since y may share x's memory
    for (Index first = 0; first < rows; first += chunk_rows) {
      const Index here = std::min(chunk_rows, rows - first);
      x_codes_.copy_as_gaps(x + first * n, here, n, chunk);
      const bool finite = prediction.run(chunk.data(), here, y + first * m,
                                         dy_dx ? dy_dx + first * m * n : nullptr);
      for (Index r = 0; r < here; ++r) {
        const bool refused = !finite && unusable_input(&chunk[r * n]) >= 0;
        for (Index o = 0, at = (first + r) * m; o < m; ++o, ++at) {
          y[at] = refused ? nan : untransformed(targets_[o], y[at]);
          const bool floored = y[at] < floors_[o];
          if (floored) y[at] = floors_[o];
          if (!dy_dx) continue;
          const double factor = refused ? nan : stretch(targets_[o], y[at]);
          for (Index c = 0; c < n; ++c)
            dy_dx[at * n + c] = floored ? 0 : dy_dx[at * n + c] * factor;
        }
        divide_fractions(y + (first + r) * m, dy_dx ? dy_dx + (first + r) * m * n : nullptr);
      }
    }
  }

  // Trains each member on these rows alone, from its present weights; the encodings and floors
  // stay. A gap in y leaves that cell out. A classifier's y has a one for the row's class and zeros
  // for the rest. Throws std::invalid_argument on bad rows or options, and then changes nothing.
  Refinement refine(const double* x, const double* y, Index rows, const RefineOptions& options) {
    for (const auto& member : committee_.members) require_options(options, member.shape, rows);
    std::vector<double> own_x, own_y;
    x_codes_.copy_as_gaps(x, rows, inputs(), own_x);
    y_codes_.copy_as_gaps(y, rows, outputs(), own_y);
    for (Index r = 0; r < rows; ++r) {
      const Index column = unusable_input(&own_x[r * inputs()]);
      const bool gap = column >= 0 && std::isnan(own_x[r * inputs() + column]);
      detail::require_cell(!gap, "x", r, column, "is NaN or a code, but this input takes no gaps");
      detail::require_cell(column < 0, "x", r, column, detail::unusable);
    }
    return refine_members(committee_, targets_, own_x.data(), own_y.data(), rows, options);
  }

 private:
  using Places = std::array<int, 6>;       // of a feature's fields in the parameters, or -1
  static constexpr int places_in_row = 5;  // of the table of features, which lacks the unit's
  static constexpr Index chunk_rows = 384;
  static constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  static constexpr double infinity = std::numeric_limits<double>::infinity();

  void set_fields(Feature& feature, const Places& places) const {
    auto place = places.begin();
    for (double* field : {&feature.offset, &feature.scale, &feature.lower, &feature.upper,
                          &feature.fill, &feature.unit}) {
      if (const int at = *place++; at >= 0) *field = parameters_[at];
    }
  }

  // By their sum, in one row.
  void divide_fractions(double* y, double* dy_dx) const {
    double total = 0;
    for (Index o : fractions_) total += y[o];
    for (Index o : fractions_) y[o] /= total;
    for (Index c = 0, n = inputs(); dy_dx && !fractions_.empty() && c < n; ++c) {
      double change = 0;
      for (Index o : fractions_) change += dy_dx[o * n + c];
      for (Index o : fractions_) dy_dx[o * n + c] = (dy_dx[o * n + c] - y[o] * change) / total;
    }
  }

  // One such column of a row, or -1.
  Index unusable_input(const double* x) const {
    for (Index c = 0; c < inputs(); ++c)
      if (std::isnan(x[c]) ? gaps_[c] == 0 : std::isinf(x[c])) return c;
    for (const Encoding& encoding : committee_.encodings) {
      for (const Feature& feature : encoding) {
        const double value = x[feature.source];
        if (!std::isnan(value) && !std::isfinite(transformed(feature, value)))
          return feature.source;
      }
    }
    return -1;
  }

  Committee committee_;
  Encoding targets_;
  std::vector<double> gaps_;        // 1 for each input that may be NaN
  std::vector<double> parameters_;  // as they were last set; the members hold the present weights
  std::vector<Places> places_;      // for the features of each encoding, and then for the targets
  std::vector<int> floor_places_;
  std::vector<double> floors_;
  std::vector<Index> fractions_;
  detail::Codes x_codes_, y_codes_;
};

}  // namespace BPFAST_ISA
}  // namespace bpfast
