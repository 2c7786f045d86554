// All the kernels of a target. cpu/kernels/ is compiled once for each target.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "axfold/dtype.h"
#include "cpu/fold_kernels.h"
#include "cpu/map_kernels.h"
#include "cpu/move_kernels.h"
#include "cpu/scan_kernels.h"
#include "cpu/select_kernels.h"
#include "cpu/softmax_kernels.h"
#include "reducers/exact_rounding.h"

namespace axfold::cpu {

using ConvertKernel = void (*)(const std::byte* from, std::byte* to, int64_t count);

struct Kernels {
  int64_t vector_bytes;

  // By a name in a family's list. These give false or null if it has none for the dtype.
  bool (*reducer)(std::string_view name, DType dtype, ReducerKernels& found);
  DerivativeKernel (*derivative)(std::string_view name, DType dtype);

  // It has no finish(). With a mask, one that skips NaN wants that as the stand-in.
  void (*exact_sum)(DType reads, bool skips_nan, bool is_masked, ReducerKernels& found);
  // Finishes its states, rounding up to a vector. Returns whether some result may be unsettled.
  bool (*round_exactly)(const States& states, int64_t cells,
                        const reducers::ExactRounding& rounding, double* results);

  ScanKernels (*scans)(DType reads);  // float32, float64 or int64
  SoftmaxKernels (*softmax)(SoftmaxForm form, DType working);
  const SelectKernels* select;
  SlotKernel find_slots;

  void (*blend)(const Blend& lines, int64_t element_bytes, Lookahead& ahead);

  // Null for a pair that must go through another dtype.
  ConvertKernel (*converter)(DType from, DType to);
  void (*scale)(double* values, int64_t count, double factor);

  const MoveKernels* (*moves)(int64_t element_bytes);  // null unless 1, 2, 4 or 8
  // As MoveKernels::transpose, for elements of 3 or 6 bytes. Both axes are at least 16 long.
  void (*transpose_triples)(const std::byte* from, std::byte* to, Axis along, Axis across,
                            MoveAhead& ahead);
  void (*permute)(const std::byte* from, std::byte* to, const Permutation& permutation, Axis lines,
                  MoveAhead& ahead);
  void (*copy_elements)(const std::byte* from, std::byte* to, Axis outer, Axis inner, int64_t bytes,
                        MoveAhead& ahead);
  // The same past the cache. flush_streams() publishes what this thread has streamed.
  void (*stream_elements)(const std::byte* from, std::byte* to, Axis outer, Axis inner,
                          int64_t bytes, MoveAhead& ahead);
  void (*stream_tiles)(const std::byte* from, std::byte* to, const StreamedMatrix& matrix,
                       int64_t bytes);
  void (*flush_streams)();
};

}  // namespace axfold::cpu
