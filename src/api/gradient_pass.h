// The work of reduce_backward, once its arguments have passed their checks: it finds the facts that
// a derivative needs of each slice, and applies the derivative to every element.
#pragma once

#include "api/slab_map.h"
#include "axfold/reduce.h"
#include "cpu/gradient.h"
#include "plan/partition.h"
#include "plan/slices.h"
#include "reducers/table.h"

namespace axfold {

class GradientPass {
 public:
  // y and dy are spread to the shape of x. Nothing overlaps dx.
  struct Arrays {
    const ConstView& x;
    const ConstView& y;
    const ConstView& dy;
    const View& dx;
  };

  // Throws if the rule has no kernel for x.
  GradientPass(const Row& row, const Gradient& rule, const ConstView& x, AxisSet reduced,
               const BackwardOptions& options, const Context& context);

  // x is not empty.
  void run(const Arrays& arrays) const;

 private:
  // Quicker ways on a CPU. Each returns false, and leaves all the work, if it does not apply.
  bool run_once_a_slice(const Arrays& arrays) const;
  bool run_as_if_untied(const Arrays& arrays) const;
  bool run_in_own_caches(const Arrays& arrays) const;
  bool run_by_places(const Arrays& arrays) const;

  std::string_view second_finder() const;
  int finders() const;
  Partition cut_slabs(const ConstView& x, int64_t outputs) const;
  int64_t held_bytes(const Partition& slabs) const;
  void run_slab(const Arrays& arrays, const Partition& slabs, const Box& box, std::byte* held,
                const cpu::MapHints& hints, const Context& context) const;
  void apply(Operands operands, const View& dx, const cpu::MapHints& hints,
             const Context& context) const;
  void fill(const ConstView& values, const View& dx) const;

  Gradient rule_;
  AxisSet reduced_;
  int64_t count_;    // of elements in a slice
  int64_t outputs_;  // slices
  cpu::MapHints hints_;
  const Context& context_;
  reducers::DerivativeOptions options_;
  DType working_;
  cpu::DerivativeKernel kernel_;
};

}  // namespace axfold
