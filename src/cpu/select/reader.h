// Reads slices for the kernels of quantiles and top-k: in place if they can take them so, and else
// staged. A *band* of slices is read a *block* at a time.
#pragma once

#include <array>

#include "cpu/select/crew.h"
#include "cpu/select_kernels.h"
#include "plan/partition.h"
#include "plan/select_plan.h"
#include "plan/shared_axes.h"
#include "tensor/encoding.h"

namespace axfold::cpu {

// The arrays of a call. Each has a stride for every axis of x, and any but x may be null.
enum SelectArray : uint8_t { kOut, kSecond, kHidden, kWhere, kX, kSelectArrays };
using SelectViews = std::array<const ConstView*, kSelectArrays>;
using SelectOffsets = std::array<int64_t, kSelectArrays>;

// A box of the kept axes, or of the reduced ones.
struct Window {
  PerAxis<SharedAxis<kSelectArrays>> axes;  // at least one
  SelectOffsets origin{};
  int64_t count = 1;

  static Window of_one(const SelectOffsets& at) { return {{{1, {}}}, at}; }
  Window part(const Box& box) const;
  SelectOffsets offsets_of(int64_t place) const;

  // Calls visit(place, offsets) in C order.
  void for_each(const auto& visit) const {
    const SharedAxis<kSelectArrays> inner = axes.back();
    for (int64_t first = 0; first < count; first += inner.extent) {
      SelectOffsets at = first == 0 ? origin : offsets_of(first);
      for (int64_t place = first; place < first + inner.extent; ++place) {
        visit(place, at);
        for (size_t array = 0; array < kSelectArrays; ++array) at[array] += inner.strides[array];
      }
    }
  }
};

// A worker's memory for what it reads.
struct ReadBuffers {
  std::byte* elements;
  uint8_t* flags;
  uint8_t* hidden;
  std::byte* scratch;
};

class SliceReader {
 public:
  // x is not empty. Its elements are read as `dtype`.
  SliceReader(const SelectViews& views, AxisSet reduced, DType dtype);

  SelectShape shape(int threads) const;
  // Before anything below. A band of short slices is whole vectors, if it can be.
  void cut(const SelectPlan& plan);

  DType dtype() const { return conversion_.to.dtype; }
  int64_t length() const { return within_.count; }
  bool is_masked() const { return views_[kWhere] != nullptr || views_[kHidden] != nullptr; }
  bool has_plain_floats() const {
    return is_float(dtype()) && size_of(dtype()) >= 4 && !is_masked();
  }
  const ConstView& view(SelectArray array) const { return *views_[array]; }
  // Only outputs may be written through this.
  std::byte* data(SelectArray array) const {
    return static_cast<std::byte*>(const_cast<void*>(views_[array]->data));
  }
  const Window& whole_slice() const { return within_; }

  int64_t bands() const { return bands_.count(); }
  int64_t blocks() const { return blocks_.count(); }
  int64_t widest_band() const { return bands_.volume(); }
  int64_t longest_block() const { return blocks_.volume(); }
  Window band(int64_t index) const { return kept_.part(bands_.box(index)); }
  Window block(int64_t index) const { return within_.part(blocks_.box(index)); }
  // The elements of the blocks before it.
  int64_t start_of_block(int64_t index) const;

  ReadBuffers make_buffers(Arena& arena) const;

  // A line for each slice.
  Lines rows(const Window& band, const Window& block, const ReadBuffers& buffers) const;
  // A line for each step, which may be read to the end of a vector of that many lanes.
  Lines columns(const Window& band, int64_t lanes, const ReadBuffers& buffers) const;
  // One line, of places `first` to `first + count` in a sample of a slice.
  Lines sample(const SelectOffsets& slice, int64_t size, int64_t first, int64_t count,
               const ReadBuffers& buffers) const;

  // For what follows that block of that band. Kernels will report its size `passes` times.
  void aim_past(int64_t band, int64_t block, int64_t passes, Lookahead& ahead) const;

 private:
  Lines read(const Window& lines, const Window& along, bool may_stay,
             const ReadBuffers& buffers) const;
  void join_masks(int64_t count, const ReadBuffers& buffers) const;

  SelectViews views_;
  Conversion conversion_;
  Window kept_;
  Window within_;
  Partition bands_;
  Partition blocks_;
  bool fetches_;
};

}  // namespace axfold::cpu
