#include "plan/part.h"

#include <algorithm>
#include <bit>
#include <ostream>

#include "plan/order.h"
#include "plan/tuning.h"

namespace axfold {
namespace {

using tuning::thresholds;

constexpr int64_t kMostDealtStrands = 64;  // a register of bytes

// How many of the innermost axes are cells that, with their gaps, make a run of at least a vector.
int count_bridged_axes(const Part& part, const FoldTraits& traits) {
  int bridged = 0;
  int64_t cells = 1;
  int64_t span = traits.in_bytes;
  for (int i = part.axes.size() - 1; i >= 0 && part.axes[i].role != Role::kStep; --i) {
    const FoldAxis& axis = part.axes[i];
    cells *= axis.extent;
    if (axis.from < span || axis.from >= span + 64 || axis.from % traits.in_bytes != 0 ||
        axis.extent * axis.from > kBridgeFactor * cells * traits.in_bytes) {
      break;
    }
    span += (axis.extent - 1) * axis.from;
    if (span >= traits.vector_cells * traits.in_bytes) bridged = part.axes.size() - i;
    if (span >= tuning::kLongestBridgeBytes) break;
  }
  return bridged;
}

// The kernel reads the input in place if its innermost cells fill a vector, bridged or not. If they
// are a little short or have wider gaps, staging packs them. If they are scattered among the steps,
// it transposes the longest cell axis in.
void order_cells(Part& part, const FoldTraits& traits) {
  PerAxis<int>& order = part.cell_order;
  for (int i = 0; i < part.axes.size(); ++i) {
    if (part.axes[i].role != Role::kStep) order.push_back(i);
  }
  int64_t run = 1;
  for (int i = order.size() - 1; i >= 0; --i) {
    if (part.axes[order[i]].from != run * traits.in_bytes) break;
    run *= part.axes[order[i]].extent;
  }
  if (run < traits.vector_cells && !traits.has_companions) {
    part.bridged_axes = count_bridged_axes(part, traits);
  }
  part.staged = traits.converts || (run < traits.vector_cells && part.bridged_axes == 0);
  int64_t together = 1;  // between one step and the next, gaps or no gaps
  for (int i = part.axes.size() - 1; i >= 0 && part.axes[i].role != Role::kStep; --i) {
    together *= part.axes[i].extent;
  }
  const bool packs = part.bridged_axes > 0 || run * traits.in_bytes >= 32 ||
                     std::max(run, together) >= traits.vector_cells;
  if (packs || order.empty() || part.axes[order.back()].extent >= 4 * traits.vector_cells) return;
  int* const longest =
      std::ranges::max_element(order, {}, [&](int i) { return part.axes[i].extent; });
  std::rotate(longest, longest + 1, order.end());
}

// Whether the cells between one step and the next are one dense run.
bool has_one_line(const Part& part, const FoldTraits& traits) {
  int64_t run_bytes = traits.in_bytes;
  for (int i = part.axes.size() - 1; i >= 0 && part.axes[i].role != Role::kStep; --i) {
    if (part.axes[i].from != run_bytes) return false;
    run_bytes *= part.axes[i].extent;
  }
  return true;
}

// A block has at least a pass of steps and a vector of cells, then grows as the input lies.
int64_t cut_blocks(Part& part, const FoldTraits& traits) {
  const int64_t in_place = traits.has_stints ? tuning::kStintBlockSteps : tuning::kStintPassSteps;
  const int64_t pass = part.staged ? order::kGroup : in_place;
  const auto granule = [&](int i) -> int64_t {
    const FoldAxis& axis = part.axes[i];
    if (axis.role == Role::kStep) return axis.index == part.steps.size() - 1 ? pass : 1;
    if (i > part.axes.size() - part.bridged_axes) return axis.extent;
    // Strands that were dealt stay together, so that a block is one stretch of their axis.
    if (traits.has_companions && axis.role == Role::kStrand && axis.extent <= kMostDealtStrands) {
      return axis.extent;
    }
    if (i == part.axes.size() - part.bridged_axes)
      return ceil_div(traits.stint_cells * traits.in_bytes, axis.from) + 1;
    return i == part.cell_order.back() ? traits.stint_cells : 1;
  };
  Partition blocks;
  for (int i = 0; i < part.axes.size(); ++i) blocks.add_axis(part.axes[i].extent, granule(i));
  const int64_t direct_bytes = thresholds.direct_block_bytes *
                               (has_one_line(part, traits) ? tuning::kOneLineBlockFactor : 1);
  const int64_t bytes = part.staged ? thresholds.staged_block_bytes : direct_bytes;
  const int64_t budget =
      bytes >> std::countr_zero<uint64_t>(std::max(traits.in_bytes, traits.element_bytes));
  for (int i = part.axes.size() - 1; i >= 0 && blocks.grow(i, budget, granule(i));) --i;
  for (int i = 0; i < part.axes.size(); ++i) part.axes[i].block = blocks[i].piece;
  return blocks.volume() * (part.bridged_axes > 0 ? kBridgeFactor : 1);
}

}  // namespace

void list_axes(Part& part, const AxisList& kept, const Partition& bands, const Partition* chunks) {
  const auto add = [&](const AxisList& axes, Role role, const Partition* pieces) {
    for (int i = 0; i < axes.size(); ++i) {
      const int64_t extent = pieces != nullptr ? (*pieces)[i].piece : axes[i].extent;
      part.axes.push_back({{extent, axes[i].from, axes[i].to}, role, i, 1});
    }
  };
  add(part.steps, Role::kStep, nullptr);
  add(kept, Role::kKept, &bands);
  add(part.strands, Role::kStrand, nullptr);
  // Steps keep their order even where a stride overlaps the next, as in a sliding window.
  uint64_t depth[kMaxRank];
  for (int i = part.steps.size() - 1; i >= 0; --i) {
    depth[i] = depth_in_source(part.steps[i]);
    if (i < part.steps.size() - 1) depth[i] = std::max(depth[i], depth[i + 1]);
    if (chunks != nullptr) part.axes[i].extent = (*chunks)[i].piece;
  }
  sort_descending(part.axes, [&](const FoldAxis& axis) {
    return axis.role == Role::kStep ? depth[axis.index] : depth_in_source(axis);
  });
}

int64_t lay_out_cells(Part& part, const FoldTraits& traits) {
  order_cells(part, traits);
  return cut_blocks(part, traits);
}

void describe(std::ostream& text, const Part& part) {
  text << (part.staged ? "staged" : "in place") << (part.bridged_axes > 0 ? ", bridged" : "")
       << " [";
  for (const FoldAxis& axis : part.axes) {
    constexpr const char* kRoles[] = {"kept", "strands", "steps"};
    text << (&axis == part.axes.begin() ? "" : ", ") << axis.extent << ' '
         << kRoles[static_cast<int>(axis.role)] << " @" << axis.from;
    if (axis.block < axis.extent) text << " by " << axis.block;
  }
  text << ']';
}

}  // namespace axfold
