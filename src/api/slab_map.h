// The two steps that gradients and long softmaxes are made of, on either device: a reducer finds
// facts of each slice, and a derivative maps each element with them. See reducers/derivative.h.
#pragma once

#include <array>
#include <optional>

#include "api/devices.h"
#include "api/selection.h"
#include "api/slabs.h"
#include "reducers/parameters.h"

namespace axfold {

enum Operand : uint8_t { kX, kY, kDy, kFirst, kSecond, kThird, kFourth };
using Operands = std::array<const ConstView*, reducers::kDerivativeOperands>;

// A reducer's results, as each element of a slab sees them.
struct Facts {
  std::array<std::optional<ConstView>, 2> views;
  const ConstView* operator[](int i) const {
    const std::optional<ConstView>& view = views[i];
    return view ? &*view : nullptr;
  }
};

// What facts are held in, and derivatives computed in, for slices of `count` elements.
DType working_dtype(DType dtype, int64_t count);
reducers::DerivativeOptions derivative_options(const Row& row, int64_t count,
                                               const BackwardOptions& options);

// The results go to `place`, `bytes` apart. A recipe with no reducer finds none.
Facts find_facts(std::string_view operation, const Recipe& recipe, const ConstView& slab,
                 AxisSet reduced, const Selection* selection, double correction, std::byte* place,
                 int64_t bytes, const Context& context);

// An operand may be `out` itself, if doing an element twice would change nothing.
void apply_derivative(std::string_view derivative, DType working,
                      const reducers::DerivativeOptions& options, const Operands& operands,
                      const View& out, const Context& context);

// Both steps for one slab, with room for the facts of two reducers.
class SlabMap {
 public:
  struct Job {
    std::string_view operation;
    AxisSet reduced;
    DType working;
    reducers::DerivativeOptions options;
  };

  // Calls work(a map, its slab) for each slab of `x`, which is not empty. On a CPU they are small,
  // so that every pass but the first finds its arrays in the cache.
  static void for_each(const Job& job, const ConstView& x, const Context& context,
                       const std::function<void(SlabMap&, const Box&)>& work);

  Facts find(std::string_view reducer, const ConstView& x, const Selection* selection,
             StandIn stand_in, std::optional<DType> reads = {});
  void apply(std::string_view derivative, const Operands& operands, const View& out) const {
    apply_derivative(derivative, job_.working, job_.options, operands, out, context_);
  }
  // Sets to 0 what the selection's mask, if it has one, leaves out.
  void leave_out(const Selection& selection, const View& out) const;
  const Context& context() const { return context_; }

 private:
  SlabMap(const Job& job, int64_t outputs, const Context& context);

  const Job& job_;
  const Context& context_;
  int64_t result_bytes_;
  Temporary held_;
  int found_ = 0;
};

}  // namespace axfold
