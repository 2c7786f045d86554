// Where an array probably lies, which says how to fetch it ahead.
#pragma once

#include <cstdint>

namespace axfold {

enum class Reach : uint8_t {
  kAtHand,  // in a core's own cache: nothing is fetched
  kNear,    // in the cache that the cores share
  kFar,     // in memory
};

constexpr const char* describe(Reach reach) {
  return reach == Reach::kAtHand
             ? ""
             : (reach == Reach::kNear ? "fetching ahead, " : "fetching far ahead, ");
}

}  // namespace axfold
