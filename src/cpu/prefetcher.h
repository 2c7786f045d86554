// What a processor fetches by itself, which only its maker's name tells.
#pragma once

namespace axfold::cpu {

// Whether it keeps up with one long run that is read in order, so that fetching ahead only gets in
// its way. On Zen 4 such a sum takes 20 to 30% longer with fetches, from L3 or from memory; on
// Sapphire Rapids up to 45% longer without.
bool follows_runs_unaided();

// Whether it loses track of 32 rows that share their sets of L1. On Zen 4 a transpose of float32
// [4096, 4096] takes 1.3 times as long with them as with 16 at a time.
inline bool loses_aliased_rows() { return follows_runs_unaided(); }  // the same makers

}  // namespace axfold::cpu
