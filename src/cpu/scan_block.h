// One block of one band of a cumulative sum, as a kernel takes it: in place, or staged.
#pragma once

#include "cpu/scan.h"
#include "cpu/scan_kernels.h"
#include "plan/scan_plan.h"

namespace axfold::cpu {

class ScanBlock {
 public:
  // `width` is the cells of a band times the legs of a block, in whole vectors.
  static int64_t scratch_bytes(const ScanPlan& plan, int64_t width);

  // If it `mends`, it scans scaled input, and replaces only the outputs that are not finite.
  ScanBlock(const Scan& job, const ScanPlan& plan, const ScanKernels& kernels, bool mends,
            const Box& band, int64_t index, std::byte* scratch);

  int64_t cells() const { return cells_; }
  int64_t legs() const { return legs_; }

  // Before either of the next two.
  void load() const;
  void total(const States& totals) const;
  // Gives the totals too.
  void scan(const States& totals, const States& carries) const;

 private:
  enum class Way : uint8_t { kIn, kOut };

  void run_kernel(std::byte* out, const States& totals, const States& carries) const;
  void move(Way way, ScanArray array, std::byte* buffer, const Conversion& conversion) const;
  void round_in_place() const;
  void mend() const;

  const Scan& job_;
  const ScanPlan& plan_;
  const ScanKernels& kernels_;
  bool mends_;
  const Box& band_;
  int64_t bytes_;  // of an element in the kernel
  int64_t first_step_;
  int64_t steps_;
  int64_t legs_;
  int64_t cells_ = 1;
  bool is_staged_;
  Axis panel_cells_;
  Axis panel_steps_;
  int64_t staged_elements_;
  std::byte* staged_;
  std::byte* spare_;
  std::byte* scratch_;
};

}  // namespace axfold::cpu
