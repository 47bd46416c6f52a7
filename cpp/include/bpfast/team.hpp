// Sums over the parts of a long table, which several threads may share. See Team in contract.py.
#pragma once

#include "contract.hpp"

namespace bpfast {
inline namespace BPFAST_ISA {

struct Team {
  Index parts = 1, first_part = 0, end_part = 1;
  Index leading_parts = 1;  // those of the first thread, which adds them up as it goes
  double* sums = nullptr;   // [turn][slot][number]: the misfit, then the other numbers
  Index slot_size = 0;
  Index (*meet)(void*) = nullptr;
  Index turn = 0;

  Index slots() const { return 1 + parts - leading_parts; }

  // `measure(first pack, end pack)` sets `misfit` and `numbers` for some of the rows. They end as
  // the sums over all rows. Either returns false if it was cancelled.
  template <class T, class Measure>
  bool add_up(Index packs, double& misfit, T* numbers, Index count, Measure measure) {
    if (parts == 1) return measure(0, packs);
    // Turns alternate, since a slower thread may still be reading the last sums.
    const Index total = (turn ^= 1) * slots();
    for (Index part = first_part; part < end_part; ++part) {
      if (!measure(packs * part / parts, packs * (part + 1) / parts)) return false;
      double* to = slot(total + std::max<Index>(part + 1 - leading_parts, 0));
      if (part == 0 || part >= leading_parts) std::fill_n(to, 1 + count, 0.0);
      to[0] += misfit;
      for (Index i = 0; i < count; ++i) to[1 + i] += numbers[i];
    }
    if (slots() > 1 && !meet(nullptr)) return false;
    for (Index i = 0; i <= count; ++i) {
      double sum = 0;
      for (Index s = 0; s < slots(); ++s) sum += slot(total + s)[i];
      if (i == 0) misfit = sum;
      else numbers[i - 1] = static_cast<T>(sum);
    }
    return true;
  }

 private:
  double* slot(Index index) const { return sums + index * slot_size; }
};

}  // namespace BPFAST_ISA
}  // namespace bpfast
