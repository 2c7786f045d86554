// The built-in operators, one file to a family.
#pragma once

#include <array>

#include "axfold/graph/registry.h"

namespace axfold::graph {

void add_arithmetic(Registry& registry);
void add_copies(Registry& registry);
void add_distances(Registry& registry);
void add_fills(Registry& registry);
void add_layer_norm(Registry& registry);
void add_layouts(Registry& registry);
void add_normalizations(Registry& registry);
void add_rankings(Registry& registry);
void add_reductions(Registry& registry);
void add_segments(Registry& registry);
void add_shapes(Registry& registry);
void add_sparse(Registry& registry);
void add_statistics(Registry& registry);
void add_sums(Registry& registry);

// Their kernels serve both devices.
inline constexpr std::array kFamilies{
    add_arithmetic,     add_copies,     add_distances, add_fills,      add_layer_norm, add_layouts,
    add_normalizations, add_reductions, add_shapes,    add_statistics, add_sums};

inline constexpr std::array kCpuFamilies{add_rankings, add_segments, add_sparse};

}  // namespace axfold::graph
