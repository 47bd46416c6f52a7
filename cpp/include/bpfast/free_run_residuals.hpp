// Residuals of a free run: the rows are steps in time, and the net reads its own past outputs.
#pragma once

#include "residuals.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

// The outputs' derivatives by the weights follow S[t] = df/dw + sum of df/dy[t - i] * S[t - i].
// The past outputs and their S are kept in rings, in which each step replaces the oldest. A step
// needs the one before it, so the lanes must hold starts.
template <class L>
class FreeRunResiduals final : public Residuals<L> {
  using T = typename L::T;
  using P = Pack<T>;
  using Residuals<L>::net_;
  using Residuals<L>::columns_;
  using Residuals<L>::weight_count_;

 public:
  explicit FreeRunResiduals(const Problem<T>& problem)
      : Residuals<L>(problem),
        inputs_(problem.shape.inputs()),
        outputs_(problem.shape.outputs()),
        past_count_(problem.train.past_outputs),
        past_(past_count_),
        past_rows_(past_count_ * weight_count_),
        by_past_(outputs_ * past_count_),
        rows_(outputs_ * weight_count_) {
    for (Index i = 0; i < 2 * inputs_; ++i) {
      const T* row = problem.train.feedback + i / 2 * past_count_;
      feedback_.insert(feedback_.end(), row, row + past_count_);
    }
  }

  P add_pack(const T* weights, const T* rows) override {
    const Operand<T> feedback{feedback_.data() + past_count_ - oldest_, 2 * past_count_, 1, true};
    this->load_inputs(rows);
    product<T>(inputs_, 1, past_count_, feedback, {past_.at(), 0, L::lanes},
               {net_.values.at(), L::lanes, 0}, Write::add);
    net_.forward(weights);
    if (this->differentiating()) differentiate(weights, feedback);

    const P anchor = this->column(rows, columns_.anchor()), free = 1.0 - anchor;
    P squares = 0.0;
    for (Index o = 0; o < outputs_; ++o, ++oldest_) {
      const P value = P::load(net_.outputs() + o * L::lanes);
      const T* row = rows_.at(o * weight_count_);
      squares = squares + this->compare(rows, o, value, [=] { return row; });
      mul_add(free, value, anchor * this->column(rows, columns_.targets + o))
          .store(past_.at(oldest_));
      if (this->differentiating())
        L::scale(past_rows_.at(oldest_ * weight_count_), free, row, weight_count_ * L::lanes);
    }
    if (oldest_ == past_count_) oldest_ = 0;
    return squares;
  }

 private:
  void restart() override {
    past_.clear();
    past_rows_.clear();
    oldest_ = 0;
  }

  void differentiate(const T* weights, Operand<T> feedback) {
    const Index row_size = weight_count_ * L::lanes, past_size = past_count_ * L::lanes;
    net_.find_slopes();
    net_.backward(weights, 0);
    product<T>(past_count_, outputs_, inputs_, feedback.transposed(),
               {net_.by_values.at(), net_.width, L::lanes}, {by_past_.at(), L::lanes, past_size});
    for (Index o = 0; o < outputs_; ++o)
      net_.template outer<Write::assign>(net_.by_sums.at() + o * net_.width, net_.values.at(),
                                         rows_.at(o * weight_count_));
    product<T>(weight_count_, outputs_, past_count_, {past_rows_.at(), L::lanes, row_size},
               {by_past_.at(), past_size, L::lanes}, {rows_.at(), L::lanes, row_size}, Write::add);
  }

  const Index inputs_, outputs_, past_count_;
  std::vector<T> feedback_;  // each row twice, so that it can be read in the rings' order
  Buffer<T> past_, past_rows_, by_past_, rows_;
  Index oldest_ = 0;
};

}  // namespace BPFAST_ISA
}  // namespace bpfast
