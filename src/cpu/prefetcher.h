// What a processor fetches by itself, which only its maker's name tells.
#pragma once

namespace axfold::cpu {

// Whether it keeps up with one long run that is read in order, so that fetching ahead only gets in
// its way. On Zen 4 such a sum takes 20 to 30% longer with fetches, from L3 or from memory; on
// Sapphire Rapids up to 45% longer without.
bool follows_runs_unaided();

}  // namespace axfold::cpu
