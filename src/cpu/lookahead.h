// Fetches what a kernel will need next, in memory order, while it works on what it has.
//
// Hardware follows a few long streams, but not a tile's many short ones, and it falls behind when
// arithmetic fills the instruction window. So a driver describes the bytes to come, and the kernel
// asks for as many lines as it has just used.
#pragma once

#include <cstddef>
#include <cstdint>

#include "plan/axis.h"

namespace axfold::cpu {

class Lookahead {
 public:
  Lookahead() = default;  // fetches nothing

  // As many bytes as one side of `axes` has. They start `lead` bytes into it, and so end as far
  // beyond, where its outermost axis would go on.
  Lookahead(const std::byte* start, const AxisList& axes, int64_t Axis::*side,
            int64_t element_bytes, int64_t lead = 0);

  // For bytes that two kernels read in turn: each asks for all, and memory stays busy during both.
  void halve_pace() { is_halved_ = true; }

  [[gnu::always_inline]] void fetch(int64_t bytes) {
    const int64_t lines = (bytes + kLine - 1) / kLine;
    if (is_halved_) {
      credit_ += lines;
      if (credit_ < 2 * lines) return;
      credit_ -= 2 * lines;
    }
    if (at_ + lines * kLine < run_end_) {
      for (int64_t i = 0; i < lines; ++i) fetch_line(at_ + i * kLine);
      at_ += lines * kLine;
      return;
    }
    if (runs_left_ == 0) return;
#pragma GCC unroll 1
    for (int64_t i = 0; i < lines; ++i) {
      fetch_line(at_);
      at_ += kLine;
      if (at_ < run_end_) continue;
      if (--runs_left_ == 0) return;
      next_run();
    }
  }

 private:
  static constexpr int64_t kLine = 64;

  // Addresses are integers, since they may lie outside the array; a prefetch never faults.
  [[gnu::always_inline]] static void fetch_line(int64_t address) {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
  }

  // A run's first line, which it may share with what lies before it, comes free.
  [[gnu::always_inline]] void next_run() {
    run_end_ += row_stride_;
    if (++row_ == rows_) {
      row_ = 0;
      run_end_ += plane_stride_ - rows_ * row_stride_;
    }
    fetch_line(run_end_ - run_bytes_);
    at_ = ((run_end_ - run_bytes_) | (kLine - 1)) + 1;
  }

  bool is_halved_ = false;
  int64_t credit_ = 0;  // in half lines
  int64_t runs_left_ = 0;
  int64_t at_ = 0;
  int64_t run_end_ = 0;
  int64_t run_bytes_ = 0;
  int64_t row_ = 0;
  int64_t rows_ = 0;
  int64_t row_stride_ = 0;
  int64_t plane_stride_ = 0;
};

// A kernel's own copy, which can stay in registers while the kernel stores through byte pointers.
template <class Ahead>
struct Borrowed : Ahead {
  [[gnu::always_inline]] explicit Borrowed(Ahead& owner) : Ahead(owner), owner(owner) {}
  [[gnu::always_inline]] ~Borrowed() { owner = *this; }
  Ahead& owner;
};

// For kernels that write as much as they read.
struct Lookaheads {
  Lookahead from;
  Lookahead to;

  [[gnu::always_inline]] void fetch(int64_t bytes) {
    from.fetch(bytes);
    to.fetch(bytes);
  }
};

}  // namespace axfold::cpu
