// The three passes of reducers/softmax.h, over slices that stay in the cache. What the second pass
// holds goes where the output will.
#include "reducers/softmax.h"

#include "cpu/kernels/entries.h"
#include "cpu/kernels/fold.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

// So many terms are added as they are, before their sum is widened.
constexpr int64_t kTermsInARun = 4;

// One vector's way through some steps.
template <class V>
struct Trail {
  const std::byte* x;
  const std::byte* dy;
  std::byte* out;
  int64_t x_stride, dy_stride, out_stride;

  template <class F>
  AXFOLD_INLINE V load_dy() const {
    return F::kReadsDy ? V::load(dy) : V(0);
  }
  template <class F>
  AXFOLD_INLINE void advance() {
    x += x_stride;
    out += out_stride;
    if constexpr (F::kReadsDy) dy += dy_stride;
  }
};

// A NaN may be missed, since its own term spoils the total.
template <class V>
AXFOLD_INLINE V greatest(const std::byte* x, int64_t stride, int64_t steps, V top) {
  V other = top;
  for (; steps >= 4; steps -= 4, x += 4 * stride) {
    top = max(top, max(V::load(x), V::load(x + stride)));
    other = max(other, max(V::load(x + 2 * stride), V::load(x + 3 * stride)));
  }
  for (; steps > 0; --steps, x += stride) top = max(top, V::load(x));
  return max(top, other);
}

template <template <class> class Form, class V>
struct Totals {
  using F = Form<V>;
  reducers::Total<V> first = reducers::Total<V>::zero();
  reducers::Total<V> second = reducers::Total<V>::zero();

  AXFOLD_INLINE void add(V one, V other) {
    first.add(to<double>(one));
    if constexpr (F::kTotals == 2) second.add(to<double>(other));
  }

  // An exponential is one long chain, which leaves most units idle. So two steps go side by side.
  AXFOLD_INLINE void take(Trail<V>& trail, int64_t steps, V origin, Fetcher& input,
                          Fetcher& output) {
    using Two = Lanes<typename V::Element, 2 * V::kLanes>;
    const auto join = [](V a, V b) AXFOLD_LAMBDA { return Two(FromParts(), a.part[0], b.part[0]); };
    const auto half = [](Two both, int i) AXFOLD_LAMBDA { return V(FromParts(), both.part[i]); };
    const auto twice = [&](V part) AXFOLD_LAMBDA { return join(part, part); };
    const reducers::Origin<Two> origins(twice(origin));
    V one = 0;
    V other = 0;
    const auto take_two = [&](bool is_alone) AXFOLD_LAMBDA {
      const Trail<V> start = trail;
      if (!is_alone) trail.template advance<F>();
      const auto terms =
          Form<Two>::terms(join(V::load(start.x), V::load(trail.x)), origins,
                           join(start.template load_dy<F>(), trail.template load_dy<F>()));
      half(terms.held, 0).store(start.out);
      one = one + half(terms.first, 0);
      other = other + half(terms.second, 0);
      if (!is_alone) {
        half(terms.held, 1).store(trail.out);
        one = one + half(terms.first, 1);
        other = other + half(terms.second, 1);
      }
      trail.template advance<F>();
    };
    const auto fetch = [&](int64_t count) AXFOLD_LAMBDA {
      input.fetch(count * kVectorBytes);
      output.fetch(count * kVectorBytes);
    };
    for (; steps >= kTermsInARun; steps -= kTermsInARun) {
      fetch(kTermsInARun);
      take_two(false);
      take_two(false);
      add(one, other);
      one = other = 0;
    }
    if (steps == 0) return;
    fetch(steps);
    if (steps >= 2) take_two(false);
    if (steps != 2) take_two(true);
    add(one, other);
  }
};

template <class F, class V>
AXFOLD_INLINE void finish_steps(Trail<V> trail, int64_t steps, V first, V second) {
#pragma GCC unroll 2
  for (; steps > 0; --steps, trail.template advance<F>()) {
    F::output(V::load(trail.out), trail.template load_dy<F>(), first, second).store(trail.out);
  }
}

// The last vector may overlap the one before, and does those columns again.
template <template <class> class Form, class T>
void softmax_columns(const SoftmaxSheet& given, Lookahead& next_input, Lookahead& next_output) {
  using V = Lanes<T, kVectorBytes / sizeof(T)>;
  using F = Form<V>;
  const SoftmaxSheet sheet = given;
  Fetcher input(next_input);
  Fetcher output(next_output);
  for (int64_t wanted = 0; wanted < sheet.slices; wanted += V::kLanes) {
    const int64_t offset = lesser(wanted, sheet.slices - V::kLanes) * kElementBytes<V>;
    const Trail<V> start{sheet.x + offset,   F::kReadsDy ? sheet.dy + offset : nullptr,
                         sheet.out + offset, sheet.x_stride,
                         sheet.dy_stride,    sheet.out_stride};
    const V origin = reducers::origin_of(
        greatest(start.x, start.x_stride, sheet.length, V(-reducers::kInfinity<T>)));
    Totals<Form, V> totals;
    Trail<V> trail = start;
    totals.take(trail, sheet.length, origin, input, output);
    const auto [first, second] = F::facts(totals.first.value(), totals.second.value());
    finish_steps<F>(start, sheet.length, to<T>(first), to<T>(second));
  }
}

// Rows go through each pass in a batch, so that none waits for its own sums across lanes. As in a
// fold, a row is dealt to a fixed number of strands, and its last step is moved back to end with
// it.
template <template <class> class Form, class V>
class RowBatch {
 public:
  using F = Form<V>;
  using T = typename V::Element;
  using D = Lanes<double, kVectorBytes / 8>;
  static constexpr int64_t kRows = 16;
  static constexpr int64_t kStrands = order::strands(sizeof(T));
  static constexpr int64_t kStepBytes = kStrands * sizeof(T);

  AXFOLD_INLINE explicit RowBatch(const SoftmaxSheet& sheet) : sheet_(sheet) {}

  AXFOLD_INLINE void run(int64_t first_row, int64_t rows, Fetcher& input, Fetcher& output) {
    for (int64_t i = 0; i < rows; ++i) origins_[i] = origin_of_row(first_row + i);
    for (int64_t i = 0; i < rows; ++i) {
#pragma GCC unroll 1
      for (int64_t strand = 0; strand < kStrands; strand += V::kLanes) {
        add_strands(first_row + i, strand, origins_[i], i * kStrands + strand, input, output);
      }
    }
    find_facts(rows);
    for (int64_t i = 0; i < rows; ++i) {
      finish_row(first_row + i, static_cast<T>(totals_[0][i]), static_cast<T>(totals_[1][i]));
    }
  }

 private:
  AXFOLD_INLINE Trail<V> trail_at(int64_t row, int64_t place, int64_t stride) const {
    const int64_t offset = place * kElementBytes<V>;
    return {sheet_.x + row * sheet_.x_stride + offset,
            F::kReadsDy ? sheet_.dy + row * sheet_.dy_stride + offset : nullptr,
            sheet_.out + row * sheet_.out_stride + offset,
            stride,
            stride,
            stride};
  }
  AXFOLD_INLINE std::byte* total_at(int which, int64_t cell) {
    return reinterpret_cast<std::byte*>(totals_[which] + cell);
  }

  AXFOLD_INLINE T origin_of_row(int64_t row) const {
    const V last = V::load(trail_at(row, sheet_.length - V::kLanes, 0).x);
    const V tops = greatest(trail_at(row, 0, 0).x, kVectorBytes, sheet_.length / V::kLanes, last);
    const V top(FromParts(), hn::MaxOfLanes(V::kTag, tops.part[0]));
    return hn::GetLane(reducers::origin_of(top).part[0]);
  }

  AXFOLD_INLINE void add_strands(int64_t row, int64_t strand, V origin, int64_t cell,
                                 Fetcher& input, Fetcher& output) {
    Totals<Form, V> totals;
    Trail<V> trail = trail_at(row, strand, kStepBytes);
    totals.take(trail, sheet_.length / kStrands, origin, input, output);
    if (const int64_t rest = sheet_.length % kStrands; rest > 0) {
      trail = trail_at(row, sheet_.length - kStrands + strand, 0);
      const auto terms =
          F::terms(V::load(trail.x), reducers::Origin<V>(origin), trail.template load_dy<F>());
      terms.held.store(trail.out);
      const auto repeats = V(FromParts(), hn::Iota(V::kTag, strand)) < T(kStrands - rest);
      totals.add(zero_where(repeats, terms.first), zero_where(repeats, terms.second));
    }
    totals.first.value().store(total_at(0, cell));
    if constexpr (F::kTotals == 2) totals.second.value().store(total_at(1, cell));
  }

  // Neighbouring strands merge until each row has one, which its facts then replace.
  AXFOLD_INLINE void find_facts(int64_t rows) {
    for (int which = 0; which < F::kTotals; ++which) {
      for (int64_t cells = rows * kStrands / 2; cells >= rows; cells /= 2) {
        for (int64_t cell = 0; cell < cells; cell += D::kLanes) {
          const std::byte* const pairs = total_at(which, 2 * cell);
          (D::load_alternate(pairs, 0) + D::load_alternate(pairs, 1)).store(total_at(which, cell));
        }
      }
    }
    for (int64_t row = 0; row < rows; row += D::kLanes) {
      const auto [first, second] = F::facts(D::load(total_at(0, row)), D::load(total_at(1, row)));
      first.store(total_at(0, row));
      second.store(total_at(1, row));
    }
  }

  AXFOLD_INLINE void finish_row(int64_t row, V first, V second) const {
    const Trail<V> last = trail_at(row, sheet_.length - V::kLanes, 0);
    const V end = F::output(V::load(last.out), last.template load_dy<F>(), first, second);
    finish_steps<F>(trail_at(row, 0, kVectorBytes), (sheet_.length - 1) / V::kLanes, first, second);
    end.store(last.out);
  }

  const SoftmaxSheet sheet_;
  T origins_[kRows];
  alignas(kVectorBytes) double totals_[2][kRows * kStrands] = {};
};

template <template <class> class Form, class T>
void softmax_rows(const SoftmaxSheet& sheet, Lookahead& next_input, Lookahead& next_output) {
  using V = Lanes<T, kVectorBytes / sizeof(T)>;
  using Batch = RowBatch<Form, V>;
  constexpr int64_t kBatchBytes = 8 * 1024;  // with their output, they stay in L1
  const int64_t most = lesser(kBatchBytes / (sheet.length * kElementBytes<V>)+1, Batch::kRows);
  const int64_t rows = sheet.slices;
  Fetcher input(next_input);
  Fetcher output(next_output);
  Batch batch(sheet);
  for (int64_t row = 0; row < rows; row += most) {
    batch.run(row, lesser(rows - row, most), input, output);
  }
}

template <template <class> class Form>
SoftmaxKernels kernels_for(DType working) {
  if (working == DType::kFloat32) return {softmax_rows<Form, float>, softmax_columns<Form, float>};
  return {softmax_rows<Form, double>, softmax_columns<Form, double>};
}

}  // namespace

SoftmaxKernels find_softmax(SoftmaxForm form, DType working) {
  if (form == SoftmaxForm::kPlain) return kernels_for<reducers::Softmax>(working);
  if (form == SoftmaxForm::kLog) return kernels_for<reducers::LogSoftmax>(working);
  if (form == SoftmaxForm::kGradient) return kernels_for<reducers::SoftmaxGradient>(working);
  return kernels_for<reducers::LogSoftmaxGradient>(working);
}

}  // namespace axfold::cpu::AXFOLD_TARGET
