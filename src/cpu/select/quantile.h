// Quantiles on the CPU. plan/select_plan.h lists the methods, each of which has a file here.
#pragma once

#include "cpu/select/positions.h"
#include "cpu/select/reader.h"

namespace axfold::cpu {

// What a gradient needs to know of a result.
struct Between {
  double lower;
  double upper;
  double fraction;
};

struct Quantiles {
  SelectViews views;  // kOut is the result of the first level, repeated along the reduced axes
  AxisSet reduced;
  Levels levels;  // no more than a batch of them
  int64_t level_stride;
  bool skips_nan;
  bool gives_between = false;  // each float64 of the result then begins a Between
};

void find_quantiles(const Quantiles& job, const Context& context);

// The methods.

struct QuantileCall {
  const Quantiles& job;
  const SliceReader& reader;
  const SelectPlan& plan;
  int64_t budget_bytes;
  const Context& context;
};

void by_lanes(const QuantileCall& call);
void by_partition(const QuantileCall& call);
// Returns the slices that are still to do, because a bracket missed or overflowed.
std::vector<SelectOffsets> by_brackets(const QuantileCall& call);
void by_histogram(const QuantileCall& call, const SelectOffsets& slice);

}  // namespace axfold::cpu
