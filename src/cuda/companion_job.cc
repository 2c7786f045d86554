#include "cuda/companion_job.h"

#include <optional>

#include "cuda/launch.h"

namespace axfold::cuda {
namespace {

// The strides of `axes` from one element of a group to the next, if no group crosses to another.
std::optional<Offsets> strides_in_group(const AxisList& axes, const Axis& along) {
  const int64_t step = std::abs(along.to);
  const int64_t aligned_run = along.extent % kGroup == 0 ? kGroup : along.extent;
  int64_t unit = 1;  // the places in one position of the axis
  for (int i = axes.size() - 1; i >= 0 && step >= unit; unit *= axes[i--].extent) {
    if (step % unit != 0 || step == 0) break;
    if (unit * axes[i].extent % (step * aligned_run) != 0) continue;
    return Offsets{along.to / unit * axes[i].from, along.to / unit * axes[i].to};
  }
  return {};
}

}  // namespace

CompanionJob companion_job(const Companions& companions, int64_t count, const Axis& along) {
  CompanionJob job{};
  job.count = count;
  job.has_initial = companions.initial.has_value();
  job.stand_in = companions.stand_in;
  job.one = companions.one;
  job.initial = companions.initial ? companions.initial->value : 0;
  AxisList places;
  const auto take_in = [&](const std::optional<Companion>& array, int64_t Axis::*side,
                           const std::byte*& data, Format& format) {
    if (!array) return;
    data = array->data;
    format = format_of(array->encoding, Alignment(data).add(array->axes, &Axis::from));
    for (int i = 0; i < array->axes.size(); ++i) {
      if (i == places.size()) places.push_back({array->axes[i].extent, 0, 0});
      places[i].*side = array->axes[i].from;
    }
  };
  take_in(companions.where, &Axis::from, job.where, job.where_format);
  take_in(companions.weights, &Axis::to, job.weights, job.weight_format);
  merge_neighbours(places);
  job.places = add_span(job.walk, places);
  const std::optional<Offsets> strides = strides_in_group(places, along);
  job.is_even = strides.has_value();
  job.strides = strides.value_or(Offsets{});
  return job;
}

}  // namespace axfold::cuda
