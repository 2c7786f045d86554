#include <axfold/axfold.h>

#include <array>
#include <vector>

int main() {
  using axfold::Reduction;
  const std::array<float, 6> data = {1, 5, 3,  //
                                     4, 2, 6};
  const axfold::ConstView x(data.data(), {2, 3});

  // The caller owns every output.
  std::array<float, 3> sums{};
  axfold::reduce(Reduction::kSum, x, {0}, {sums.data(), {3}});

  std::array<float, 6> flipped{};
  axfold::transpose(x, {1, 0}, {flipped.data(), {3, 2}});

  // A plan is checked once. With its scratch, it runs without allocating.
  std::array<float, 2> peaks{};
  const axfold::View y(peaks.data(), {2});
  const axfold::ReducePlan plan(Reduction::kMax, x, {-1}, y);
  std::vector<std::byte> scratch(plan.scratch_bytes());
  plan.run(data.data(), peaks.data(), {.scratch = scratch});

  const std::array<float, 2> dy = {10, 20};
  std::array<float, 6> dx{};
  axfold::reduce_backward(Reduction::kMax, x, {-1}, y, {dy.data(), {2}}, {dx.data(), {2, 3}});

  const bool right = sums == std::array<float, 3>{5, 7, 9} &&
                     flipped == std::array<float, 6>{1, 4, 5, 2, 3, 6} &&
                     dx == std::array<float, 6>{0, 10, 0, 0, 0, 20};
  return right ? 0 : 1;
}
