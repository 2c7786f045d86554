// A reduction on a CPU, by whichever plan suits its slices.
#pragma once

#include <string>
#include <variant>

#include "cpu/fold.h"
#include "cpu/short_fold.h"

namespace axfold::cpu {

class Reduction {
 public:
  // The arguments are those of Fold.
  Reduction(const ReducerKernels& reducer, const Slices& slices, const Conversion& in,
            const Conversion& out, double correction, int threads, const Companions* companions)
      : way_(choose(reducer, slices, in, out, correction, threads, companions)) {}

  const ReducerKernels& reducer() const {
    return *std::visit([](const auto& way) { return &way.reducer; }, way_);
  }
  int64_t scratch_bytes() const {
    return std::visit([](const auto& way) { return way.scratch_bytes(); }, way_);
  }
  bool run(const std::byte* x, Results results, const Context& context) const {
    return std::visit([&](const auto& way) { return way.run(x, results, context); }, way_);
  }
  std::string describe() const {
    return std::visit([](const auto& way) { return axfold::describe(way.plan); }, way_);
  }

 private:
  using Way = std::variant<ShortFold, Fold>;

  static Way choose(const ReducerKernels& reducer, const Slices& slices, const Conversion& in,
                    const Conversion& out, double correction, int threads,
                    const Companions* companions) {
    if (out.is_plain() && companions == nullptr) {
      const int64_t bytes = size_of(reducer.result_dtype);
      if (const auto plan = plan_short(slices, traits_of(reducer, in), bytes, threads)) {
        return Way(std::in_place_type<ShortFold>, reducer, *plan, in, correction);
      }
    }
    return Way(std::in_place_type<Fold>, reducer, slices, in, out, correction, threads, companions);
  }

  Way way_;
};

}  // namespace axfold::cpu
