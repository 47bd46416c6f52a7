// A source of residuals other than the net's own outputs. It forms each one's row of J.
#pragma once

#include "derivatives.hpp"
#include "network.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

// Where the rows of J go, as [weight][pack of residuals]. Each entry is multiplied by the square
// root of its target's weight, and by its own weight's cell of `scales`.
template <class T>
struct JacobianBlock {
  T* data;
  Index stride;
  const T* scales;
  Index packs = 0;  // filled so far
};

// A pass is begin(), add_pack() for each pack of rows in turn, and finish().
template <class L>
class Residuals {
  using T = typename L::T;
  using P = Pack<T>;

 public:
  explicit Residuals(const Problem<T>& problem)
      : shape_(problem.shape),
        columns_(problem.train.columns),
        weight_count_(shape_.weights()),
        net_(shape_),
        sums_(weight_count_) {}
  virtual ~Residuals() = default;

  // Without a gradient, the pass finds only the misfit.
  void begin(T* gradient, JacobianBlock<T>* jacobian = nullptr) {
    gradient_ = gradient;
    jacobian_ = jacobian;
    if (gradient != nullptr) sums_.clear();
    restart();
  }
  // Returns twice the misfit of the rows, which are [column][row in pack].
  virtual P add_pack(const T* weights, const T* rows) = 0;
  void finish() {
    if (gradient_ != nullptr) Network<L>::total_sums(sums_.at(), gradient_, weight_count_);
  }

  static bool counts(P weight) { return L::total(weight).first() > 0; }

 protected:
  virtual void restart() {}
  bool differentiating() const { return gradient_ != nullptr; }
  P column(const T* rows, Index index) const { return L::datum(rows + index * L::rows); }
  void load_inputs(const T* rows) {
    for (Index i = 0; i < columns_.one; ++i) column(rows, i).store(net_.values.at(i));
  }

  // Compares `value` with one target, and returns the weighted square. `derivatives()` gives the
  // value's derivatives, a pack for each weight.
  template <class Find>
  BPFAST_INLINE P compare(const T* rows, Index target, P value, Find derivatives) {
    const P weight = column(rows, columns_.weight_of(target));
    if (!counts(weight)) return 0.0;
    const P error = value - column(rows, columns_.targets + target), weighted = weight * error;
    if (differentiating()) add_row(derivatives(), weighted, weight);
    return weighted * error;
  }

  const Shape& shape_;
  const ColumnOffsets columns_;
  const Index weight_count_;
  Derivatives<L> net_;

 private:
  void add_row(const T* row, P weighted_error, P weight) {
    L::add_scaled(sums_.at(), sums_.at(), weighted_error, row, weight_count_ * L::lanes);
    if (jacobian_ == nullptr) return;
    const P factor = root(weight);
    const T* scales = jacobian_->scales;
    T* to = jacobian_->data + jacobian_->packs++ * L::lanes;
    for (Index w = 0, count = weight_count_, stride = jacobian_->stride; w < count; ++w)
      (factor * L::cell(scales + w * L::starts) * P::load(row + w * L::lanes))
          .store(to + w * stride);
  }

  Buffer<T> sums_;
  T* gradient_ = nullptr;
  JacobianBlock<T>* jacobian_ = nullptr;
};

}  // namespace BPFAST_ISA
}  // namespace bpfast
