// What the files here that serve no family add to a target's Kernels.
#pragma once

#include "cpu/kernels.h"
#include "cpu/kernels/target.h"

namespace axfold::cpu::AXFOLD_TARGET {

ConvertKernel find_converter(DType from, DType to);
void scale(double* values, int64_t count, double factor);
const MoveKernels* find_moves(int64_t element_bytes);
void transpose_triples(const std::byte* from, std::byte* to, Axis along, Axis across,
                       MoveAhead& ahead);
void permute(const std::byte* from, std::byte* to, const Permutation& permutation, Axis lines,
             MoveAhead& ahead);
// For permute(). Returns false, having done nothing, unless the units are small, many, and each
// made of the bytes in its own place.
bool swap_channels(const std::byte* from, std::byte* to, const Permutation& permutation, Axis lines,
                   MoveAhead& ahead);
void stream_tiles(const std::byte* from, std::byte* to, const StreamedMatrix& matrix,
                  int64_t bytes);
void copy_elements(const std::byte* from, std::byte* to, Axis outer, Axis inner, int64_t bytes,
                   MoveAhead& ahead);
void stream_elements(const std::byte* from, std::byte* to, Axis outer, Axis inner, int64_t bytes,
                     MoveAhead& ahead);
void blend(const Blend& lines, int64_t bytes, Lookahead& ahead);
void find_exact_sum(DType reads, bool skips_nan, bool is_masked, ReducerKernels& found);
bool round_exactly(const States& states, int64_t cells, const reducers::ExactRounding& rounding,
                   double* results);
ScanKernels find_scans(DType reads);
SoftmaxKernels find_softmax(SoftmaxForm form, DType working);
extern const SelectKernels kSelectKernels;
void find_slots(const int64_t* labels, int64_t count, const Slotting& slotting,
                SlottedBlock& block);

}  // namespace axfold::cpu::AXFOLD_TARGET
