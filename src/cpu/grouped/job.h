// A reduction by label or by segment. It sees x as one axis, whose places are the *members* of
// groups, times *columns*, which are all the other axes. There are two ways to fold it:
//
//   fold_lists()   goes group by group, and reads each one's members wherever they lie.
//   fold_tables()  goes along the axis, and sends each member to its group's record.
//
// Their orders of arithmetic differ, and are fixed in plan/order.h.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "axfold/context.h"
#include "cpu/grouped/roster.h"
#include "cpu/rescue.h"
#include "cpu/sieve.h"
#include "plan/partition.h"
#include "plan/shared_axes.h"

namespace axfold::cpu::grouped {

// The first three are a Sifter's companions.
enum Array : uint8_t { kWhere, kHidden, kWeights, kOut, kX, kArrays };
using Arrays = std::array<const ConstView*, kArrays>;

struct RecordShape {
  int64_t bytes;
  int64_t pitch;
};

// Neither the groups nor the columns are none.
struct Job {
  // All have the shape of x, but along the axis. Only the strides of the output are read.
  Job(const ReducerKernels& reducer, const Conversion& in, const Arrays& arrays, int axis,
      const Companions& companions, bool weighs_members);

  ReducerKernels reducer;
  Conversion in;
  Arrays arrays;
  int axis;
  bool weighs_members;  // the weights go by a member's number, and not by its place
  std::optional<Sifter> sifter;
  PerAxis<SharedAxis<kArrays>> columns;  // in the order of x's memory
  int64_t column_count = 1;
  int64_t inner_columns = 1;  // those that lie between two places
  bool is_large;              // so it pays to fetch what is staged
  int64_t field_bytes;        // of the widest

  int64_t length() const { return arrays[kX]->shape[axis]; }
  int64_t groups() const { return arrays[kOut]->shape[axis]; }
  int64_t stride(Array array) const { return arrays[array]->byte_strides[axis]; }
  int64_t element_bytes() const { return size_of(in.to.dtype); }
  int64_t state_bytes() const { return reducer.fields * field_bytes; }
  bool is_plain() const { return in.is_plain() && !sifter; }

  // Bands of about this many columns.
  Partition cut_bands(int64_t width) const;
  RecordShape record_for(int64_t width) const;
  // Whether a band's runs are better folded in vectors than a column at a time.
  bool prefers_vectors(int64_t width, int64_t members, int64_t runs) const;
};

// The states of some groups, one after another, each with a cell for each column of a band. They
// have room for one more field, and for a vector beyond them.
struct Batch {
  States states;
  int64_t first_group;
  int64_t groups;
  int64_t width;
  const int64_t* starts;  // as a Roster's, if the Receiver asked for them
  AxisList cells;         // to: the strides of the output
  int64_t out_offset;
  std::byte* spare;  // kSpareBytes for each cell, and for kMostVectorCells more

  static constexpr int64_t kSpareBytes = 48;
};

struct Receiver {
  // If there is one, it gets a Roster's starts before any batch is taken, and may throw.
  std::function<void(const int64_t* starts)> count;
  // On any thread. An index in the states is a place along the axis, if there is any.
  std::function<void(const Batch&)> take;
};

Escapes fold_lists(const Job& job, const Roster& roster, const Receiver& receiver,
                   const Context& context);

// The reducer has record kernels. Gives nothing, and no batch, if some label is too great.
std::optional<Escapes> fold_tables(const Job& job, const Integers& labels, const Receiver& receiver,
                                   const Context& context);

}  // namespace axfold::cpu::grouped
