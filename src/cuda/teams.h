// How a fold's strands and outputs are shared among blocks. None of it changes a bit.
#pragma once

#include "cuda/launch.h"
#include "cuda/order.h"

namespace axfold::cuda {

// A block takes one *band* of outputs and one *part* of each: a chunk, or some of its strands.
struct Teams {
  Team team;
  int64_t bands;
  int log_split = 0;
  int64_t parts = 1;

  int64_t blocks() const { return bands * parts; }
};

// With less input than this, a second pass costs more than idle multiprocessors do.
inline constexpr int64_t kLeastSplitBytes = 1'000'000;

// Whole warps, and no more threads than `most_threads` or the outputs need.
inline Team team_of(int log_strands, int64_t outputs, bool strands_adjacent,
                    int most_threads = kBlock) {
  const int least = std::max(floor_log2(kWarp) - log_strands, 0);
  const int most = floor_log2(most_threads) - log_strands;
  return {log_strands, std::clamp(ceil_log2(outputs), least, most), strands_adjacent};
}

// Starts from full blocks, and halves them while there are too few. `output_bytes` is what a thread
// reads beside its neighbour, if strands are not adjacent.
inline Teams teams_for(const Order& order, int64_t outputs, bool strands_adjacent,
                       int64_t output_bytes, bool may_split) {
  Teams teams{team_of(floor_log2(order.strands), outputs, strands_adjacent), 0, 0, order.chunks};
  Team& team = teams.team;
  for (;;) {
    teams.bands = ceil_div(outputs, team.across());
    if (teams.blocks() >= kMultiprocessors || team.threads() == kWarp) return teams;
    const bool can_split = may_split && team.strands() > 1 && 2 * teams.parts <= kMostTreeLeaves;
    const bool reads_sectors = strands_adjacent || team.across() * output_bytes > kSectorBytes;
    if (team.across() > 1 && (reads_sectors || !can_split)) {
      --team.log_across;
    } else if (can_split) {
      --team.log_strands;
      ++teams.log_split;
      teams.parts *= 2;
    } else {
      return teams;
    }
  }
}

// For the second pass, in which a strand is a run of parts.
inline Teams merging_teams(int64_t parts, int64_t outputs) {
  const Team team = team_of(ceil_log2(ceil_div(parts, merged_run(parts))), outputs, false);
  return {team, ceil_div(outputs, team.across())};
}

}  // namespace axfold::cuda
