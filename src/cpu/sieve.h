// Stages a block of a fold with its companions: elements that a mask leaves out get a stand-in, and
// if the reducer is weighed, the weights are laid out like the elements.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "cpu/fold_kernels.h"
#include "cpu/locator.h"
#include "cpu/staging.h"

namespace axfold::cpu {

class Sieve;

// Where and how a worker stages its blocks.
struct Stage {
  Conversion conversion;
  std::byte* block;
  int64_t elements;  // the most in the block
  std::byte* scratch;
  const Sieve* sieve;  // it may be null
  std::byte* sieve_scratch;

  // Whether the kernel that packs a block reports its bytes to a Lookahead, as the fold does.
  bool packer_fetches() const;
};

// Packs a block in C order, however its companions are reached.
class Sifter {
 public:
  enum Beside : uint8_t { kWhere, kHidden, kWeights, kCompanions };

  class Finder {
   public:
    // Where a companion's part of the block starts, and in `from` of the axes, how it lies. `spare`
    // has room for a copy of it, until the next call.
    virtual const std::byte* find(Beside companion, AxisList& axes, std::byte* spare) const = 0;

   protected:
    ~Finder() = default;
  };

  static bool is_needed(const Companions& companions, const ReducerKernels& reducer) {
    return companions.where || companions.hidden || reducer.weighed;
  }
  Sifter(const Companions& companions, const ReducerKernels& reducer);

  static int64_t scratch_bytes(int64_t block_elements);
  bool has_masks() const { return encodings_[kWhere] || encodings_[kHidden]; }

  // Returns where the elements are, and how far from each its weight is. If they `may_stay`,
  // elements and weights that lie packed already and need no stand-ins are not copied.
  std::pair<const std::byte*, int64_t> sift(const std::byte* in, const AxisList& axes,
                                            const Finder& finder, bool may_stay, const Stage& stage,
                                            MoveAhead& ahead) const;

 private:
  std::optional<Encoding> encodings_[kCompanions];
  uint64_t stand_in_;
  uint64_t one_;
  bool is_weighed_;
  bool spares_minus_zero_;
};

// A block of some slices.
struct Sifting {
  const std::byte* in;
  AxisList axes;  // from: bytes of the input
  int64_t first_place;
  AxisList places;  // the same axes; from: places
};

// For a plan of slices, whose companions are reached by their places.
class Sieve : public Sifter {
 public:
  // Null if the reducer can do without one.
  static std::shared_ptr<const Sieve> needed_for(const Companions* companions,
                                                 const ReducerKernels& reducer,
                                                 const Slices& slices);
  Sieve(const Companions& companions, const ReducerKernels& reducer, const Slices& slices);

  std::pair<const std::byte*, int64_t> sift(const Sifting& block, bool may_stay, const Stage& stage,
                                            MoveAhead& ahead) const;

 private:
  std::optional<Locator> locators_[kCompanions];
};

// Folds it into some states, and may spoil up to a vector beyond them.
void fold_initial(const ReducerKernels& reducer, const Initial& initial, double scale,
                  const States& states, int64_t cells);

}  // namespace axfold::cpu
