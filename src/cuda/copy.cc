// Plans and launches copies. A copy that converts goes element by element. Any other is first
// restated in the widest words that its alignment allows, and takes the first of these that suits:
//
//   repeat   a word is broadcast along aligned rows
//   weave    one array has a few channels side by side, and the other has each as a long plane
//   tile     the innermost axes differ. A side of a tile takes in several if they are short
//   run      the innermost axis is the same in both arrays, or there is little to reorder
//
// Weaves and tiles move 16 bytes at a time where the arrays are aligned for it.
#include <utility>

#include "cuda/launch.h"
#include "plan/copy_plan.h"
#include "plan/slices.h"
#include "tensor/text.h"

namespace axfold::cuda {
namespace {

// With less to reorder than this, a warp's scattered reads fall within a few cache lines anyway.
constexpr int64_t kLeastTiledWords = kBlock;
constexpr int64_t kLeastWovenWords = 4 * kBlock;
// A side this long wastes little of its last tile.
constexpr int64_t kLongSide = 256;

// A copy, in words.
struct Move {
  const std::byte* in;
  std::byte* out;
  AxisList axes;  // in the order of the destination
  int64_t word;
  Stream stream;

  int64_t tile_words(bool reads_packs) const {
    return std::min<int64_t>(tile_bytes_for(volume_of(axes) * word) / word,
                             cuda::tile_words(word, reads_packs));
  }
};

// Restates the axes in words, and returns their size.
int64_t widen(AxisList& axes, int64_t element_bytes, const std::byte* in, const std::byte* out) {
  append_merged(axes, {element_bytes, 1, 1});
  if (axes.empty() || axes.back().from != 1 || axes.back().to != 1) return 1;
  const int64_t run = take_innermost(axes).extent;
  const int64_t word = Alignment(in)
                           .add(Alignment(out).bytes())
                           .add(run)
                           .add(axes, &Axis::from)
                           .add(axes, &Axis::to)
                           .bytes();
  append_merged(axes, {run / word, word, word});
  return word;
}

// Whether an array can be met a pack at a time along `inner`, from any position of the others.
bool has_packs(const std::byte* data, int64_t Axis::*side, const Axis& inner, int64_t word,
               std::initializer_list<AxisList> others) {
  Alignment starts = Alignment(data).add(inner.extent * word);
  for (const AxisList& axes : others) starts.add(axes, side);
  return inner.*side == word && starts.bytes() == kPackBytes;
}

AxisList without_innermost(AxisList axes) {
  take_innermost(axes);
  return axes;
}

// The places in `axes` of those that are not broadcast, the source's innermost last.
PerAxis<int> by_source(const AxisList& axes) {
  PerAxis<int> order;
  for (int i = 0; i < axes.size(); ++i) {
    if (axes[i].from != 0) order.push_back(i);
  }
  sort_descending(order, [&](int i) { return std::abs(axes[i].from); });
  return order;
}

TileSide side_of(Walk<2>& walk, const AxisList& axes, int log_length) {
  const Span span = add_span(walk, axes);
  const int64_t tiles = ceil_div(span.volume, int64_t{1} << log_length);
  if (tiles > INT32_MAX) refuse_size();
  return {span, log_length, static_cast<uint32_t>(tiles)};
}

// ---- Runs

void sweep(Kernel<CopyJob> kernel, const Move& move, const Format& from = {},
           const Format& to = {}) {
  PerAxis<SharedAxis<2>> axes;
  for (const Axis& axis : move.axes) axes.push_back({axis.extent, {axis.from, axis.to}});
  if (axes.empty()) axes.push_back({1, {}});
  const int most_steps = words_in_flight(move.word);
  const bool is_short = axes.size() > 1 && axes.back().extent < kWarp * most_steps &&
                        axes.back().extent < kWarp * axes[axes.size() - 2].extent;
  const CopyJob job{move.in, move.out, from, to,
                    sweep_of(axes, is_short ? 1 : 0, most_steps, kWarp)};
  launch(kernel, job, {job.words.blocks(), kSweepBlock}, move.stream);
}

bool try_to_repeat(Move move) {
  if (move.axes.empty() || move.axes.back().from != 0 ||
      !has_packs(move.out, &Axis::to, move.axes.back(), move.word,
                 {without_innermost(move.axes)})) {
    return false;
  }
  const int64_t word = std::exchange(move.word, kPackBytes);
  append_merged(move.axes, {take_innermost(move.axes).extent * word / kPackBytes, 0, kPackBytes});
  sweep(repeat_kernel(word), move);
  return true;
}

// ---- Weaves

// `along` and `across` are places in the axes: those of a plane's length, and of the planes.
bool try_to_weave(const Move& move, int along, int across, bool reads_planes) {
  const auto woven = reads_planes ? &Axis::to : &Axis::from;
  const auto planar = reads_planes ? &Axis::from : &Axis::to;
  const Axis length = move.axes[along];
  const Axis planes = move.axes[across];
  if (planes.*woven != move.word || length.*planar != move.word ||
      length.*woven != planes.extent * move.word || length.*woven >= kBankRowBytes ||
      length.extent * planes.extent < kLeastWovenWords) {
    return false;
  }
  AxisList rest = move.axes;
  take(rest, std::max(along, across));
  take(rest, std::min(along, across));
  const bool packs =
      has_packs(reads_planes ? move.in : move.out, planar, length, move.word, {rest, {planes}}) &&
      Alignment(reads_planes ? move.out : move.in).add(rest, woven).bytes() == kPackBytes;

  WeaveJob job{};
  job.in = move.in;
  job.out = move.out;
  const int log_length =
      std::min(floor_log2(move.tile_words(packs) / planes.extent), ceil_log2(length.extent));
  job.length = side_of(job.walk, {length}, log_length);
  job.rest = add_span(job.walk, rest);
  job.planes = static_cast<int>(planes.extent);
  job.plane_stride = planes.*planar;
  const int64_t bytes = tile_words(move.word, packs) * move.word;
  launch(weave_kernel(move.word, packs, reads_planes), job,
         {job.rest.volume * job.length.tiles, kBlock,
          bytes + bytes / kBankRowBytes * padding_words(move.word) * move.word},
         move.stream);
  return true;
}

bool try_to_weave(const Move& move) {
  const PerAxis<int> source = by_source(move.axes);
  const int last = move.axes.size() - 1;
  if (last < 1 || source.empty()) return false;
  // The planes that are read may be one, broadcast.
  if (source.back() == last - 1 && try_to_weave(move, last - 1, last, true)) return true;
  return source.back() != last && try_to_weave(move, last, source.back(), false);
}

// ---- Tiles

// The axes of a tile's two sides, and the rest.
struct Sides {
  AxisList read;
  AxisList written;
  AxisList rest;
};

// Each side takes the axes that lie innermost on it, until it is long or meets the other.
Sides choose_sides(const AxisList& axes) {
  const PerAxis<int> source = by_source(axes);
  Sides sides;
  AxisSet taken;
  const auto grow = [&](AxisList& side, int axis) {
    if (taken[axis] || axes[axis].from == 0 || volume_of(side) >= kLongSide) return false;
    taken[axis] = true;
    side.push_back(axes[axis]);
    return true;
  };
  bool writes = true;
  bool reads = true;
  for (int depth = 1; depth <= source.size(); ++depth) {
    // The shorter side has the first claim on an axis that both could take.
    const bool reads_first = volume_of(sides.read) < volume_of(sides.written);
    for (const bool is_read : {reads_first, !reads_first}) {
      if (is_read) reads = reads && grow(sides.read, source[source.size() - depth]);
      if (!is_read) writes = writes && grow(sides.written, axes.size() - depth);
    }
  }
  std::reverse(sides.read.begin(), sides.read.end());
  std::reverse(sides.written.begin(), sides.written.end());
  for (int i = 0; i < axes.size(); ++i) {
    if (!taken[i]) sides.rest.push_back(axes[i]);
  }
  return sides;
}

bool try_to_tile(const Move& move) {
  auto [read, written, rest] = choose_sides(move.axes);
  if (read.empty() || written.empty() || volume_of(read) * volume_of(written) < kLeastTiledWords) {
    return false;
  }
  // Small matrices share a tile.
  while (!rest.empty() && volume_of(read) * volume_of(written) < move.tile_words(false)) {
    AxisList& side = volume_of(read) < volume_of(written) ? read : written;
    side.push_back(take_innermost(rest));
    std::rotate(side.begin(), side.end() - 1, side.end());
  }
  const bool reads_packs = has_packs(move.in, &Axis::from, read.back(), move.word,
                                     {without_innermost(read), written, rest});
  const bool writes_packs = has_packs(move.out, &Axis::to, written.back(), move.word,
                                      {without_innermost(written), read, rest});
  // A tile is square unless one side is short.
  const int log_size = floor_log2(move.tile_words(reads_packs));
  const auto log_length = [](const AxisList& side, int log_most) {
    return std::min({ceil_log2(volume_of(side)), floor_log2(kBlock), log_most});
  };
  const int log_read = log_length(read, log_size - log_length(written, log_size / 2));
  const int log_written = log_length(written, log_size - log_read);

  TileJob job{};
  job.in = move.in;
  job.out = move.out;
  job.read = side_of(job.walk, read, log_read);
  job.written = side_of(job.walk, written, log_written);
  job.rest = add_span(job.walk, rest);
  const int64_t tables = ((1 << log_read) + (1 << log_written)) * sizeof(Offsets);
  const int64_t tile = (((1 << log_read) + padding_words(move.word)) * move.word) << log_written;
  launch(tile_kernel(move.word, reads_packs, writes_packs), job,
         {job.rest.volume * job.read.tiles * job.written.tiles, kBlock, tables + tile},
         move.stream);
  return true;
}

class Copy final : public Task {
 public:
  Copy(const AxisList& axes, const Conversion& conversion) : axes_(axes), conversion_(conversion) {
    simplify_by_destination(axes_, origin_);
  }

  void run(const std::byte* in, Results out, const Context& context) const override {
    Move move{in + origin_.from, out[0] + origin_.to, axes_, size_of(conversion_.to.dtype),
              context.stream};
    if (!conversion_.is_plain()) {
      return sweep(convert_kernel(), move,
                   format_of(conversion_.from, Alignment(move.in).add(axes_, &Axis::from)),
                   format_of(conversion_.to, Alignment(move.out).add(axes_, &Axis::to)));
    }
    move.word = widen(move.axes, move.word, move.in, move.out);
    if (try_to_repeat(move) || try_to_weave(move) || try_to_tile(move)) return;
    sweep(run_copy_kernel(move.word), move);
  }

  int64_t scratch_bytes() const override { return 0; }

  std::string describe() const override {
    return text(volume_of(axes_), " elements along ", axes_.size(), " axes, on a GPU");
  }

 private:
  AxisList axes_;
  Offsets origin_;
  Conversion conversion_;
};

}  // namespace

std::shared_ptr<const Task> plan_copy(const AxisList& axes, const Conversion& conversion) {
  return std::make_shared<Copy>(axes, conversion);
}

}  // namespace axfold::cuda
