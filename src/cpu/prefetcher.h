// What help a processor needs in fetching ahead, which only its make tells. None of it changes a
// result.
#pragma once

#include <cstdint>

namespace axfold::cpu {

struct Prefetcher {
  // It keeps up with long runs that are read in order, so that fetching only gets in its way. On
  // Zen 4 such a sum takes 20 to 30% longer with fetches, from L3 or from memory. Without them it
  // takes up to 45% longer on Sapphire Rapids, and 60% on Zen 5.
  bool follows_runs;
  // Memory gives it more in several streams than in one. Zen 5 is up to 35% slower with several.
  bool gains_by_streams;
  // It loses track of 32 rows that share their sets of L1. On Zen 4 a transpose of float32
  // [4096, 4096] takes 1.3 times as long with them as with 16 at a time.
  bool loses_aliased_rows;
  // Beyond what a kernel reads out of order. Half and twice as much are about level.
  int64_t lead_bytes;
};

const Prefetcher& prefetcher();

}  // namespace axfold::cpu
