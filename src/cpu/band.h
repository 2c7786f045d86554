// One worker's work on one band of a reduction's outputs.
#pragma once

#include "cpu/fold.h"
#include "cpu/rescue.h"

namespace axfold::cpu {

// The states that it takes and returns have one cell for each of the band's outputs.
class Band {
 public:
  Band(const Fold& fold, const Box& box, const std::byte* x, std::byte* scratch);

  // What these two return lasts until either is called again.
  States fold_piece(int64_t piece);
  States fold_all();
  // Whether no piece after the one just folded can change the result of a band of one output.
  bool is_settled() const { return is_settled_; }

  void copy(const States& into, const States& other) const;
  void merge(const States& into, const States& other) const;

  // Returns false if some slice has no answer. The watch began before this thread's share of the
  // folding, and `elsewhere` is what the others saw.
  bool finish(const States& totals, Results results, const RangeWatch& watch, Escapes elsewhere);
  // In place of that, puts the states among those of all bands. See Fold::run_to_states().
  void save(const States& totals, const States& all) const;

 private:
  bool finish_into(const States& totals, const Results& values) const;
  Outlook outlook(int64_t piece) const;
  Results spare_results(int set) const;
  Redone redo(int exponent, int64_t cell, bool alone) const;

  const Fold& fold_;
  const std::byte* whole_x_;
  Box box_;
  const std::byte* x_;
  std::byte* scratch_;
  Conversion in_;
  AxisList kept_;   // from: input bytes; to: cells
  AxisList cells_;  // the same axes, in the states' order; to: output bytes
  int64_t out_offset_;
  int64_t outputs_;
  bool is_settled_ = false;
};

}  // namespace axfold::cpu
