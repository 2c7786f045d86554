// The shape rules and kernels that all the segment operators and their gradients share.
#pragma once

#include <cstdint>

#include "axfold/reduce.h"
#include "graph/operators/support.h"

namespace axfold::graph {

// What says which segment a row is in.
enum class Division : uint8_t { kLengths, kSortedIds, kUnsortedIds };

// Where each blob stands among an operator's inputs, or -1.
struct SegmentInputs {
  int x = -1;
  int weights = -1;
  int indices = -1;
  int division = -1;  // the lengths or ids
  int y = -1;
  int dy = -1;
};

struct SegmentForm {
  Division division;
  Reduction reduction;
  bool less_log_count;
  SegmentInputs at;
};

Types segment_types(const SegmentForm& form, const Call& call);
Step plan_segments(const SegmentForm& form, const Call& call);

// The gradient has a row for each row taken. That of the weights follows if X is an input too.
Types segment_gradient_types(const SegmentForm& form, const Call& call);
Step plan_segment_gradient(const SegmentForm& form, const Call& call);

}  // namespace axfold::graph
