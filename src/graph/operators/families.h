// The built-in operators, one file to a family.
#pragma once

#include <array>

#include "axfold/graph/registry.h"

namespace axfold::graph {

void add_arithmetic(Registry& registry);
void add_copies(Registry& registry);
void add_fills(Registry& registry);
void add_layouts(Registry& registry);
void add_reductions(Registry& registry);
void add_statistics(Registry& registry);
void add_sums(Registry& registry);

inline constexpr std::array kFamilies{add_arithmetic, add_copies,     add_fills, add_layouts,
                                      add_reductions, add_statistics, add_sums};

}  // namespace axfold::graph
