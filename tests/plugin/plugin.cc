// A shared library that holds its own copy of axfold.

#include <axfold/axfold.h>

#include <vector>

// Sums ones, on two threads and with scratch.
extern "C" double count_to_a_million() {
  axfold::set_num_threads(2);
  const std::vector<float> ones(1'000'000, 1);
  float total = 0;
  axfold::reduce(axfold::Reduction::kSum, axfold::ConstView(ones.data(), {1000, 1000}),
                 axfold::Axes::all(), axfold::View(&total, {}));
  return total;
}
