// A run that is dense on both sides counts as one large element. Then, if the destination has a
// dense axis (`along`) and the elements are of 1, 2, 4 or 8 bytes, the first that applies is used:
//
//   fill            the source repeats along it
//   (de)interleave  the source has a dense axis too (`across`), and one of them is 2 to 4 channels
//   listed rows     one of them is short, but further axes continue it; long ones are cut to fit
//   batch           the two make a small or narrow matrix, of which there are many
//   tiles           both fill a tile, or the short one is packed so that a tile may overrun it
//
// Pixels of 3 and 6 bytes have tiles of their own. Small patterns that repeat are permuted
// in registers: tiny matrices before all of the above, and others after. Anything else is copied an
// element at a time.
#include "cpu/move.h"

#include <algorithm>
#include <cstring>

#include "cpu/dispatch.h"
#include "cpu/permutation.h"
#include "plan/copy_plan.h"
#include "plan/tuning.h"

namespace axfold::cpu {
namespace {

constexpr int64_t kTileBytes = 16;
constexpr int64_t kMostListedRows = 512;
constexpr int64_t kBatchBytes = 16 * tuning::kKiB;

struct Block {
  const std::byte* from;
  std::byte* to;
  AxisList& axes;
  int64_t bytes;
  MoveAhead& ahead;
  bool may_buffer = true;

  void simplify() {
    Offsets origin;
    simplify_by_destination(axes, origin);
    shift(origin);
    if (!axes.empty() && axes.back().from == bytes && axes.back().to == bytes) {
      bytes *= take_innermost(axes).extent;
    }
  }

  void shift(Offsets by) {
    from += by.from;
    to += by.to;
  }

  // Calls kernel(from, to) at each position of the axes that are left.
  void for_each(const auto& kernel) const {
    for_each_position(axes, [&](Offsets at) { kernel(from + at.from, to + at.to); });
  }

  int find(int64_t Axis::*side, int64_t stride) const {
    for (int i = 0; i < axes.size(); ++i) {
      if (axes[i].*side == stride) return i;
    }
    return -1;
  }
};

void move(Block block);

// The axes that make up a dense run on one side, as the offset of each element on the other.
class Run {
 public:
  Run(const Axis& first, int64_t Axis::*dense, int64_t Axis::*other)
      : axes_{first}, count_(first.extent), dense_(dense), other_(other) {}

  int64_t count() const { return count_; }

  bool extend(Block& block) {
    const int next = find_next(block);
    if (next < 0 || count_ * block.axes[next].extent > kMostListedRows) return false;
    axes_.push_back(take(block.axes, next));
    count_ *= axes_.back().extent;
    return true;
  }

  // The axis that would extend it, or -1.
  int find_next(const Block& block) const { return block.find(dense_, count_ * block.bytes); }

  void give_back(Block& block) {
    for (int i = 1; i < axes_.size(); ++i) block.axes.push_back(axes_[i]);
  }

  RowTable list(int64_t* offsets) const {
    offsets[0] = 0;
    int64_t listed = 1;
    for (const Axis& axis : axes_) {
      for (int64_t i = listed; i < listed * axis.extent; ++i) {
        offsets[i] = offsets[i - listed] + axis.*other_;
      }
      listed *= axis.extent;
    }
    return {offsets, count_};
  }

 private:
  AxisList axes_;
  int64_t count_;
  int64_t Axis::*dense_;
  int64_t Axis::*other_;
};

// Not inlined, which keeps its lists off the stack while pieces are moved.
[[gnu::noinline]] void move_runs(const Block& block, const MoveKernels& moves, const Run& column,
                                 const Run& row) {
  int64_t offsets[2][kMostListedRows];
  const RowTable from_rows = column.list(offsets[0]);
  const RowTable to_rows = row.list(offsets[1]);
  block.for_each(
      [&](auto from, auto to) { moves.transpose_rows(from, to, from_rows, to_rows, block.ahead); });
}

// Cuts an axis evenly, into pieces of at most `most`.
void move_in_pieces(const Block& block, int axis, int64_t most) {
  const Axis whole = block.axes[axis];
  const int64_t piece = ceil_div(whole.extent, ceil_div(whole.extent, most));
  for (int64_t first = 0; first < whole.extent; first += piece) {
    AxisList axes = block.axes;
    axes[axis].extent = std::min(piece, whole.extent - first);
    move({block.from + first * whole.from, block.to + first * whole.to, axes, block.bytes,
          block.ahead, block.may_buffer});
  }
}

bool move_listed_rows(Block& block, const MoveKernels& moves, Axis along, Axis across) {
  const int64_t lanes = kernels().vector_bytes / block.bytes;
  const int64_t enough = 4 * lanes;
  const auto [narrow, wide] = std::minmax(along.extent, across.extent);
  if (block.axes.empty() || narrow >= enough) return false;
  Run column(along, &Axis::to, &Axis::from);
  Run row(across, &Axis::from, &Axis::to);
  const auto extend = [&](Run& run) { return run.count() < enough && run.extend(block); };
  bool extended = false;
  while (column.count() <= row.count() ? extend(column) || extend(row)
                                       : extend(row) || extend(column)) {
    extended = true;
  }
  const Run& shorter = column.count() <= row.count() ? column : row;
  const bool has_tiles = extended && shorter.count() * block.bytes >= kTileBytes;
  const int next = shorter.find_next(block);
  const bool is_cut_short = shorter.count() < lanes && next >= 0;
  if (has_tiles && !is_cut_short && wide <= kMostListedRows) {
    move_runs(block, moves, column, row);
    return true;
  }

  // Where only the lists' length keeps the tiles small, the block is cut to fit them. Each piece
  // then lists what this could not, so cuts nest at most once for each side.
  column.give_back(block);
  row.give_back(block);
  if (!is_cut_short && !(has_tiles && narrow < lanes)) return false;
  block.axes.push_back(along.extent == wide ? across : along);
  block.axes.push_back(along.extent == wide ? along : across);
  if (is_cut_short) {
    move_in_pieces(block, next, kMostListedRows / shorter.count());
  } else {
    move_in_pieces(block, block.axes.size() - 1, kMostListedRows);
  }
  return true;
}

// Tiles overrun a short axis into the next rows, so the last few rows are copied singly.
bool move_tiles(Block& block, const MoveKernels& moves, Axis along, Axis across) {
  const int64_t side = kTileBytes / block.bytes;
  if (along.extent * across.extent < tuning::kLeastTiledElements && !block.axes.empty())
    return false;
  if (along.extent >= side && across.extent >= side) {
    block.for_each(
        [&](auto from, auto to) { moves.transpose(from, to, along, across, block.ahead); });
    return true;
  }
  const bool reads_past = across.extent < side;
  const Axis narrow = reads_past ? across : along;
  Axis& rows = reads_past ? along : across;
  const Axis last{ceil_div(side, narrow.extent), rows.from, rows.to};
  // A read may run through a gap between rows, if the next row shares a page with all that it
  // reads.
  const int64_t row_bytes = narrow.extent * block.bytes;
  const bool packed = reads_past ? rows.from >= row_bytes && rows.from <= 64 : rows.to == row_bytes;
  if (!packed || rows.extent < side + last.extent) return false;
  rows.extent -= last.extent;
  block.for_each([&](auto from, auto to) {
    moves.transpose(from, to, along, across, block.ahead);
    kernels().copy_elements(from + rows.extent * rows.from, to + rows.extent * rows.to, last,
                            narrow, block.bytes, block.ahead);
  });
  return true;
}

// Many small matrices take two transposes, each with a long side: into a buffer in which the batch
// lies innermost, and out of it.
bool move_batch(Block& block, Axis along, Axis across) {
  const int64_t bytes = block.bytes;
  const int64_t elements = along.extent * across.extent;
  const bool is_narrow = std::min(along.extent, across.extent) * bytes < kTileBytes;
  const bool is_small = elements * bytes <= tuning::kSmallMatrixBytes;
  const bool is_trivial = elements <= tuning::kTrivialMatrixElements && bytes >= 4;
  if (!block.may_buffer || block.axes.empty() || is_trivial || !(is_small || is_narrow))
    return false;

  const int64_t piece = std::min(kBatchBytes / (elements * bytes), kMostListedRows) / 16 * 16;
  Axis* const longest = std::ranges::max_element(block.axes, {}, &Axis::extent);
  if (piece * bytes < 2 * kTileBytes || longest->extent < tuning::kLeastBatch) return false;

  const Axis batch = take(block.axes, static_cast<int>(longest - block.axes.begin()));
  alignas(64) std::byte buffer[kBatchBytes];
  const int64_t row = piece * bytes;
  MoveAhead idle;
  block.for_each([&](auto from, auto to) {
    for (int64_t first = 0; first < batch.extent; first += piece) {
      const int64_t count = std::min(piece, batch.extent - first);
      AxisList in{{along.extent, along.from, across.extent * row},
                  {across.extent, bytes, row},
                  {count, batch.from, bytes}};
      AxisList out{{along.extent, across.extent * row, bytes},
                   {across.extent, row, across.to},
                   {count, bytes, batch.to}};
      move({from + first * batch.from, buffer, in, bytes, block.ahead, false});
      move({buffer, to + first * batch.to, out, bytes, idle, false});
    }
  });
  return true;
}

bool move_transposed(Block& block, const MoveKernels& moves, Axis along, Axis across) {
  const int64_t lanes = std::min<int64_t>(kernels().vector_bytes / block.bytes, 16);
  if (across.extent <= 4 && along.from == across.extent * block.bytes && along.extent >= lanes) {
    block.for_each(
        [&](auto from, auto to) { moves.deinterleave(from, to, along, across, block.ahead); });
    return true;
  }
  if (along.extent <= 4 && across.to == along.extent * block.bytes && across.extent >= lanes) {
    block.for_each(
        [&](auto from, auto to) { moves.interleave(from, to, along, across, block.ahead); });
    return true;
  }
  return move_listed_rows(block, moves, along, across) || move_batch(block, along, across) ||
         move_tiles(block, moves, along, across);
}

bool move_as_vectors(Block& block) {
  const MoveKernels* const moves = kernels().moves(block.bytes);
  if (moves == nullptr || block.axes.empty() || block.axes.back().to != block.bytes) return false;
  const Axis along = take_innermost(block.axes);
  if (along.from == 0 && along.extent * block.bytes >= kTileBytes) {
    const Axis rows = take_innermost(block.axes);
    block.for_each([&](auto from, auto to) { moves->fill(from, to, rows, along.extent); });
    return true;
  }
  if (const int backward = block.find(&Axis::from, -block.bytes); backward >= 0) {
    Offsets origin;
    reverse(block.axes[backward], origin);
    block.shift(origin);
  }
  if (const int dense = block.find(&Axis::from, block.bytes); dense >= 0) {
    const Axis across = take(block.axes, dense);
    if (move_transposed(block, *moves, along, across)) return true;
    block.axes.push_back(across);
  }
  block.axes.push_back(along);
  return false;
}

bool move_permuted(Block& block, int least_axes) {
  const std::optional<Permutation> permutation =
      take_permutation(block.axes, block.bytes, least_axes, kernels().vector_bytes);
  if (!permutation) return false;
  const Axis lines = take_innermost(block.axes);
  block.for_each(
      [&](auto from, auto to) { kernels().permute(from, to, *permutation, lines, block.ahead); });
  return true;
}

bool move_triples(Block& block) {
  const int64_t bytes = block.bytes;
  const int dense = block.find(&Axis::from, bytes);
  if ((bytes != 3 && bytes != 6) || dense < 0 || block.axes.back().to != bytes ||
      std::min(block.axes.back().extent, block.axes[dense].extent) < kTileBytes) {
    return false;
  }
  const Axis along = take_innermost(block.axes);
  const Axis across = take(block.axes, dense);
  block.for_each([&](auto from, auto to) {
    kernels().transpose_triples(from, to, along, across, block.ahead);
  });
  return true;
}

// A short inner loop would cost more than it copies, and the block is in the cache either way.
Axis take_long(AxisList& axes) {
  if (axes.empty() || axes.back().extent >= 8) return take_innermost(axes);
  return take(axes,
              static_cast<int>(std::ranges::max_element(axes, {}, &Axis::extent) - axes.begin()));
}

// Choosing a kernel for so few would take longer than copying them.
template <class T>
void move_few(const Block& block) {
  const Axis inner = take_innermost(block.axes);
  const Axis outer = take_innermost(block.axes);
  block.for_each([&](auto from, auto to) {
    for (int64_t i = 0; i < outer.extent; ++i, from += outer.from, to += outer.to) {
#pragma GCC unroll 1
      for (int64_t j = 0; j < inner.extent; ++j) {
        std::memcpy(to + j * inner.to, from + j * inner.from, sizeof(T));
      }
    }
  });
}

void move(Block block) {
  if (volume_of(block.axes) <= tuning::kFewElements) {
    if (block.bytes == 4) return move_few<uint32_t>(block);
    if (block.bytes == 8) return move_few<uint64_t>(block);
  }
  block.simplify();
  if (move_permuted(block, 2) || move_as_vectors(block) || move_triples(block)) return;
  sort_descending(block.axes, [](const Axis& axis) { return axis.to; });
  if (move_permuted(block, 0)) return;
  const Axis inner = block.bytes < 64 ? take_long(block.axes) : take_innermost(block.axes);
  const Axis outer = block.bytes < 64 ? take_long(block.axes) : take_innermost(block.axes);
  const auto copy = kernels().copy_elements;
  block.for_each([&](auto source, auto target) {
    copy(source, target, outer, inner, block.bytes, block.ahead);
  });
}

}  // namespace

void move_block(const std::byte* from, std::byte* to, AxisList& axes, int64_t bytes,
                MoveAhead& ahead) {
  move({from, to, axes, bytes, ahead});
}

}  // namespace axfold::cpu
