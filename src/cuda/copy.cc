// Plans and launches copies. A copy that converts goes element by element. Any other is first
// restated in the widest words that its alignment allows, and then:
//
//   run copy   the innermost axis is the same in both arrays, or there is little to reorder
//   tiled      the two innermost axes are long: through shared memory, 16 bytes at once if aligned
//   packed     they are short, so that each side of a tile takes in several axes
#include "cuda/launch.h"
#include "plan/copy_plan.h"
#include "plan/slices.h"
#include "tensor/text.h"

namespace axfold::cuda {
namespace {

// With less to reorder than this, a warp's scattered reads fall within a few cache lines anyway.
constexpr int64_t kLeastTiledWords = 256;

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

// The axes of a tile's two sides, and the rest.
struct Sides {
  AxisList read;
  AxisList written;
  AxisList rest;
};

// Each side takes the axes that lie innermost on it, until it spans a warp or meets the other.
Sides choose_sides(const AxisList& axes) {
  PerAxis<int> by_source;
  for (int i = 0; i < axes.size(); ++i) {
    if (axes[i].from != 0) by_source.push_back(i);
  }
  sort_descending(by_source, [&](int i) { return std::abs(axes[i].from); });

  Sides sides;
  AxisSet taken;
  const auto grow = [&](AxisList& side, int axis) {
    if (taken[axis] || axes[axis].from == 0 || volume_of(side) >= kWarp) return false;
    taken[axis] = true;
    side.push_back(axes[axis]);
    return true;
  };
  bool writes = true;
  bool reads = true;
  for (int depth = 1; depth <= by_source.size(); ++depth) {
    writes = writes && grow(sides.written, axes.size() - depth);
    reads = reads && grow(sides.read, by_source[by_source.size() - depth]);
  }
  std::reverse(sides.read.begin(), sides.read.end());
  std::reverse(sides.written.begin(), sides.written.end());
  for (int i = 0; i < axes.size(); ++i) {
    if (!taken[i]) sides.rest.push_back(axes[i]);
  }
  return sides;
}

TileKind kind_of(const Sides& sides, int64_t word, const std::byte* in, const std::byte* out) {
  const Axis read = sides.read.back();
  const Axis written = sides.written.back();
  if (sides.read.size() > 1 || sides.written.size() > 1) return TileKind::kPacked;
  Alignment alignment = Alignment(in).add(Alignment(out).bytes());
  alignment.add(sides.rest, &Axis::from).add(sides.rest, &Axis::to).add(read.to).add(written.from);
  alignment.add(read.extent * word).add(written.extent * word);
  const bool aligned = read.from == word && written.to == word && alignment.bytes() == kPackBytes;
  for (const TileKind kind : {aligned ? TileKind::kVector : TileKind::kScalar, TileKind::kScalar}) {
    if (2 * read.extent * written.extent >= tile_elements(kind, word)) return kind;
  }
  return TileKind::kPacked;
}

int ceil_log2(int64_t n) { return std::bit_width(static_cast<uint64_t>(n - 1)); }

TileSide side_of(Walk<2>& walk, const AxisList& axes, int log_length) {
  const Span span = add_span(walk, axes);
  const int64_t tiles = ceil_div(span.volume, int64_t{1} << log_length);
  if (tiles > INT32_MAX) refuse_size();
  return {span, {axes.back().from, axes.back().to}, log_length, static_cast<uint32_t>(tiles)};
}

void copy_tiles(const std::byte* in, std::byte* out, const Sides& sides, int64_t word,
                Stream stream) {
  const TileKind kind = kind_of(sides, word, in, out);
  // A tile is square unless one side is short.
  const int log_size = ceil_log2(tile_elements(kind, word));
  const int log_read =
      std::min(ceil_log2(volume_of(sides.read)),
               log_size - std::min(ceil_log2(volume_of(sides.written)), log_size / 2));
  TileJob job{};
  job.in = in;
  job.out = out;
  job.read = side_of(job.walk, sides.read, log_read);
  job.written = side_of(job.walk, sides.written, log_size - log_read);
  job.rest = add_span(job.walk, sides.rest);

  const int64_t lines = int64_t{1} << job.written.log_length;
  const int64_t table = kind == TileKind::kPacked ? (int64_t{1} << log_read) + lines : 0;
  const int64_t shared = table * sizeof(Offsets) + lines * tile_pitch(job.read, word) * word;
  const int64_t blocks = job.rest.volume * job.read.tiles * job.written.tiles;
  launch(tile_kernel(kind, word), job, {blocks, kBlock, shared}, stream);
}

void copy_words(Kernel<CopyJob> kernel, CopyJob& job, const AxisList& axes, Stream stream) {
  job.words = add_span(job.walk, axes);
  launch(kernel, job, {ceil_div(job.words.volume, kBlock * kWordsPerThread)}, stream);
}

class Copy final : public Task {
 public:
  Copy(const AxisList& axes, const Conversion& conversion) : axes_(axes), conversion_(conversion) {
    simplify_by_destination(axes_, origin_);
  }

  void run(const std::byte* in, Results out, const Context& context) const override {
    CopyJob job{};
    job.in = in + origin_.from;
    job.out = out[0] + origin_.to;
    if (!conversion_.is_plain()) {
      job.from = format_of(conversion_.from, Alignment(job.in).add(axes_, &Axis::from));
      job.to = format_of(conversion_.to, Alignment(job.out).add(axes_, &Axis::to));
      return copy_words(convert_kernel(), job, axes_, context.stream);
    }
    AxisList axes = axes_;
    const int64_t word = widen(axes, size_of(conversion_.to.dtype), job.in, job.out);
    const Sides sides = choose_sides(axes);
    if (sides.read.empty() || sides.written.empty() ||
        volume_of(sides.read) * volume_of(sides.written) < kLeastTiledWords) {
      return copy_words(run_copy_kernel(word), job, axes, context.stream);
    }
    copy_tiles(job.in, job.out, sides, word, context.stream);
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
