// A reduction of an array that is never in one place. Each chunk is folded to the reducer's own
// states, and those are merged and finished wherever they are sent. It runs on the CPU.
//
// Any chunk may turn out to bring a mask, so the states are always those of the masked reducer. A
// plain chunk is still folded by the plain one, whose states lack at most the count.
#pragma once

#include <optional>
#include <span>

#include "api/grouping.h"
#include "api/result_spec.h"
#include "api/selection.h"
#include "cpu/fold.h"

namespace axfold {

class ChunkedReduction {
 public:
  // A chunk's labels, and for an index, what each of its places stands for. Those numbers rise.
  struct Labelled {
    Labelled(const GroupedArguments& given, const Context& context,
             const std::optional<cpu::grouped::Integers>& numbers)
        : grouping(given, grouped_shape(given), context), numbers(numbers) {}

    Grouping grouping;
    std::optional<cpu::grouped::Integers> numbers;
  };

  // The states of some slices, over some chunks. Any CPU target of this version can read them.
  using Partial = std::span<const std::byte>;
  using Partials = std::span<const Partial>;

  // Of the arrays, only the shape and the dtype are read. `longest_part` is the most elements that
  // a chunk has of one slice. Without it the extents are taken as unknown, and no index can be
  // found. If it `is_grouped`, there is one axis, and each chunk is Labelled.
  ChunkedReduction(Reduction reduction, const ConstView& whole, const Axes& axes,
                   const ReduceOptions& options, const Unwrapped& unwrapped,
                   std::optional<int64_t> longest_part, bool is_grouped = false);

  bool gives_index() const { return masked_.recipe.gives_index; }
  int64_t state_bytes() const;  // for each slice
  // With the reduced axes kept.
  Dims partial_shape(const Dims& chunk_shape, const Labelled* labelled = nullptr) const;
  size_t partial_bytes(const Dims& partial_shape) const;
  // Throws unless all are partials of the same slices.
  Dims result_shape(Partials partials) const;

  // `corner` is where the chunk starts in the whole; it is read only if gives_index().
  // The selection is the chunk's own, and may be null.
  void fold(const ConstView& chunk, const Selection* selection, const Dims& corner,
            std::span<std::byte> partial, const Context& context = {},
            const Labelled* labelled = nullptr) const;
  void merge(Partials partials, std::span<std::byte> merged) const;
  // Merges them too. There is a C-order output, of the recipe's dtype, for each result.
  void finish(Partials partials, cpu::Results outs, const Context& context = {}) const;

 private:
  struct Folder {
    Recipe recipe;
    cpu::ReducerKernels kernels;
  };
  struct Chunk {
    const ConstView& x;
    const Selection* selection;
    const Folder& folder;
    const Labelled* labelled;
  };

  void fold_to(const Chunk& chunk, int exponent, const cpu::States& states,
               const Context& context) const;
  void fold_places(const Chunk& chunk, const Dims& corner, const cpu::States& states,
                   const Context& context) const;
  void add_counts(const Chunk& chunk, const cpu::States& states) const;

  Reduction reduction_;
  Dims whole_shape_;
  DType input_;
  double correction_;
  AxisSet reduced_;
  bool allows_void_;
  std::optional<Initial> initial_;
  Folder plain_;
  Folder masked_;
  cpu::ReducerKernels merger_;  // the masked one, but for indices, which merge as 64 bits
};

}  // namespace axfold
