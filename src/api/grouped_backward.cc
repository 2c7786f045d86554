// The gradient of a reduction by label or by segment. Each group's facts are found first. Then each
// block of members takes those of its groups, and is mapped as the elements of slices are.
#include <algorithm>
#include <memory>
#include <ranges>
#include <vector>

#include "api/copy.h"
#include "api/gradient_rule.h"
#include "api/grouped_fold.h"
#include "api/unwrapped.h"
#include "cpu/dispatch.h"
#include "cpu/float_mode.h"
#include "cpu/grouped/take.h"
#include "cpu/nested_tasks.h"

namespace axfold {
namespace {

using cpu::grouped::Integers;
using cpu::grouped::Roster;
using Numbers = std::vector<int64_t>;

constexpr int64_t kMostBandColumns = 1024;
constinit const Selection kAll;

int64_t block_elements() { return tuning::thresholds.own_slab_bytes / 8; }

// The arrays that a step makes for itself.
class Holder {
 public:
  View make(DType dtype, const Dims& shape) {
    return {held_.emplace_back(element_count(shape) * size_of(dtype)).data(), dtype, shape};
  }

 private:
  std::vector<Buffer> held_;
};

void take_into(const ConstView& from, int axis, const int64_t* places, const View& to) {
  AxisList columns;
  for (int i = 0; i < to.rank(); ++i) {
    if (i != axis) columns.push_back({to.shape[i], from.byte_strides[i], to.byte_strides[i]});
  }
  sort_descending(columns, [](const Axis& column) { return std::abs(column.to); });
  cpu::grouped::take_rows(bytes_of(from.data), bytes_of(to.data), places,
                          {to.shape[axis], from.byte_strides[axis], to.byte_strides[axis]}, columns,
                          size_of(to.dtype));
}

// Some members, in a box of the columns.
struct Block {
  Box box;  // along the axis, the members' places, if there are no `places`
  Numbers groups;
  Numbers places = {};
  Numbers members = {};
};

class GroupedGradient {
 public:
  GroupedGradient(const GroupedArguments& given, const GroupedSpec& spec, const Grouping& grouping,
                  const Gradient& rule, const ConstView& y, const ConstView& dy,
                  const BackwardOptions& options, bool reads_x)
      : row_(row_of(given.reduction)),
        rule_(rule),
        spec_(spec),
        grouping_(grouping),
        context_(grouping.context()),
        axis_(spec.shape.axis),
        x_(reads_x ? given.x : broadcast_to({&kZero, given.x.dtype, {}}, given.x.shape)),
        job_{given.operation,
             {},
             working_dtype(x_.dtype, grouping.longest()),
             derivative_options(row_, grouping.longest(), options)} {
    if (rule.reads_y && rule.divisor.empty()) of_groups_[kY] = y;
    of_groups_[kDy] = dy;
    find_facts(rule.facts, kFirst, reads_x);
    find_facts(rule.divisor.empty() ? rule.more_facts : rule.divisor, kThird, reads_x);
    const Selection& selection = spec.selection;
    if (!rule.reads_x && !selection.where && !selection.weights) map_groups(dy);
  }

  // `dx` gets the sum of the terms of each place.
  void map_places(const View& dx) const {
    if (grouping_.labels()) return map_in_place(dx);
    const std::optional<Integers>& indices = grouping_.roster().places();
    indices ? map_by_target(*indices, dx) : map_in_place(dx);
  }

  // `sums` gets the sum of the terms of each member, over all columns.
  void sum_members(const View& sums) const {
    const Roster& roster = grouping_.roster();
    const int64_t members = grouping_.longest();
    const int64_t each = ceil_div(block_elements(), slice_length(x_.shape, ~AxisSet().set(axis_)));
    Dims columns;
    for (int i = 0; i < x_.rank(); ++i) {
      if (i != axis_) columns.push_back(i);
    }
    share(ceil_div(members, each), [&](int64_t task, const Context& alone) {
      Block block{whole_box(), {}};
      const Span span{task * each, std::min(each, members - task * each)};
      block.box[axis_] = span;
      block.groups = groups_of(span);
      for (int64_t i = 0; i < span.extent; ++i) list(block, roster, span.start + i);
      Holder holder;
      const View terms = holder.make(x_.dtype, shape_of(block));
      map(block, terms, alone);
      reduce(Reduction::kSum, terms, Axes(columns), part_of(sums, {span}), {}, alone);
    });
  }

 private:
  static constexpr uint64_t kZero = 0;

  [[gnu::noinline]] void find_facts(std::string_view reducer, Operand first, bool reads_x) {
    if (reducer.empty()) return;
    const Selection& selection = spec_.selection;
    Recipe recipe{reducer, job_.working, job_.working, false, row_.masking.stand_in};
    ConstView source = x_;
    if (reducer == kCountOfMask) {
      static constexpr bool kTrue = true;
      source =
          without_repeats(selection.where.value_or(broadcast_to({&kTrue, {}}, x_.shape)), axis_);
      recipe.reads = wide_recipe_for(Reduction::kCountNonzero, source.dtype, {}, {}).reads;
    } else if (!reads_x && !selection.where && selection.weights) {
      source.shape = without_repeats(*selection.weights, axis_).shape;
      source.shape[axis_] = x_.shape[axis_];
    }
    Dims shape = source.shape;
    shape[axis_] = grouping_.groups();
    const View facts[2] = {holder_.make(job_.working, shape), holder_.make(job_.working, shape)};
    fold_groups(
        {source, grouping_, reducer == kCountOfMask ? kAll : selection, spec_.weighs_members},
        {recipe, recipe, job_.options.correction}, facts[0], bytes_of(facts[1].data));
    for (int i = 0; i < cpu::reducer_named(reducer, recipe.reads).results; ++i) {
      of_groups_[first + i] = broadcast_to(facts[i], spec_.shape.result);
    }
  }

  // For a gradient that is the same for all of a group's members.
  void map_groups(const ConstView& dy) {
    shared_ = dy;
    if (rule_.derivative == kCopyOfDy) return;
    Operands operands{};
    for (size_t i = 0; i < operands.size(); ++i) operands[i] = address_of(of_groups_[i]);
    const View mapped = holder_.make(dy.dtype, dy.shape);
    apply_rule(row_, rule_, job_, operands, {}, mapped, context_);
    shared_ = mapped;
  }

  static const ConstView* address_of(const std::optional<ConstView>& view) {
    return view ? &*view : nullptr;
  }

  Box whole_box() const {
    Box box;
    for (const int64_t extent : x_.shape) box.push_back({0, extent});
    return box;
  }

  static Dims shape_of(const Block& block) {
    Dims shape;
    for (const Span& span : block.box) shape.push_back(span.extent);
    return shape;
  }

  void share(int64_t tasks, const std::function<void(int64_t, const Context&)>& work) const {
    const int workers = static_cast<int>(std::min<int64_t>(cpu::threads_of(context_), tasks));
    cpu::for_each_nested_task(
        context_,
        tuning::workers_within_budget(workers, 64 * block_elements(), tasks * block_elements()),
        tasks, [&](int /*worker*/, int64_t task, const Context& alone) { work(task, alone); });
  }

  int64_t segment_of(int64_t member) const {
    const Numbers& starts = grouping_.roster().starts();
    return std::ranges::upper_bound(starts, member) - starts.begin() - 1;
  }

  // Of labels by their places, and of segments by their members.
  Numbers groups_of(const Span& span) const {
    Numbers groups(span.extent);
    if (const std::optional<Integers>& labels = grouping_.labels()) {
      const int64_t* const read = labels->read(span.start, span.extent, groups.data());
      return read == groups.data() ? groups : Numbers(read, read + span.extent);
    }
    const Numbers& starts = grouping_.roster().starts();
    for (int64_t i = 0, segment = segment_of(span.start); i < span.extent; ++i) {
      while (starts[segment + 1] <= span.start + i) ++segment;
      groups[i] = segment;
    }
    return groups;
  }

  static void list(Block& block, const Roster& roster, int64_t member) {
    const std::optional<Integers>& places = roster.places();
    block.members.push_back(member);
    block.places.push_back(places ? (*places)[member] : member);
  }

  // The block's part of an array, whose rows are taken at `places` if there are any.
  ConstView rows_of(const ConstView& array, const Block& block, const Numbers& places,
                    Holder& holder) const {
    Box box = block.box;
    if (places.empty() || array.byte_strides[axis_] == 0) return part_of(array, box);
    box[axis_].start = 0;
    const ConstView from = without_repeats(part_of(array, box), axis_);
    View rows = holder.make(from.dtype, from.shape);
    rows.byte_swapped = from.byte_swapped;
    take_into(from, axis_, places.data(), rows);
    return broadcast_to(rows, shape_of(block));
  }

  void map(const Block& block, const View& terms, const Context& alone) const {
    Holder holder;
    if (shared_ && shared_->byte_swapped == terms.byte_swapped) {
      Box box = block.box;
      box[axis_].start = 0;
      return take_into(part_of(*shared_, box), axis_, block.groups.data(), terms);
    }
    Selection selection;
    const Selection& whole = spec_.selection;
    std::vector<std::optional<ConstView>> views(std::tuple_size_v<Operands>);
    Operands operands{};
    for (size_t i = 0; i < operands.size(); ++i) {
      if (const std::optional<ConstView>& array = of_groups_[i]) {
        views[i] = rows_of(*array, block, block.groups, holder);
      }
    }
    views[kX] = rows_of(x_, block, block.places, holder);
    if (whole.where) selection.where = rows_of(*whole.where, block, block.places, holder);
    if (whole.weights) {
      views[kY] = selection.weights = rows_of(
          *whole.weights, block, spec_.weighs_members ? block.members : block.places, holder);
    }
    for (size_t i = 0; i < operands.size(); ++i) operands[i] = address_of(views[i]);
    apply_rule(row_, rule_, job_, operands, selection, terms, alone);
  }

  // Each place is one member, or none.
  void map_in_place(const View& dx) const {
    const Partition blocks = cut_slabs(dx, {}, block_elements());
    share(blocks.count(), [&](int64_t task, const Context& alone) {
      Block block{blocks.box(task), {}};
      block.groups = groups_of(block.box[axis_]);
      std::vector<uint8_t> belongs;
      if (std::ranges::min(block.groups) < 0) {
        for (int64_t& group : block.groups) {
          belongs.push_back(static_cast<uint8_t>(group >= 0));
          group = std::max<int64_t>(group, 0);
        }
      }
      const View part = part_of(dx, block.box);
      map(block, part, alone);
      if (belongs.empty()) return;
      const ConstView so_far = part;
      ConstView mask = broadcast_to({belongs.data(), {}}, part.shape);
      mask.byte_strides[axis_] = 1;
      apply_derivative("leave_out", job_.working, job_.options, {&so_far, nullptr, &mask}, part,
                       alone);
    });
  }

  // The members are sorted by their places. Then a block has all of those of some places, whose
  // gradients are sums of its segments.
  void map_by_target(const Integers& indices, const View& dx) const {
    const int64_t length = x_.shape[axis_];
    const Roster sorted(indices, length);
    const Numbers& starts = sorted.starts();
    Partition bands;
    for (int i = 0; i < dx.rank(); ++i) bands.add_axis(i == axis_ ? 1 : dx.shape[i]);
    bands.grow_outward(kMostBandColumns);
    const int64_t room = ceil_div(block_elements(), bands.volume());
    Numbers firsts{0};  // of each block's places
    for (int64_t place = 1; place < length; ++place) {
      const int64_t first = firsts.back();
      if (starts[place + 1] - starts[first] > room || place - first >= 4 * room)
        firsts.push_back(place);
    }
    firsts.push_back(length);

    share((std::ssize(firsts) - 1) * bands.count(), [&](int64_t task, const Context& alone) {
      const int64_t first = firsts[task / bands.count()];
      const int64_t end = firsts[task / bands.count() + 1];
      Box box = bands.box(task % bands.count());
      box[axis_] = {first, end - first};
      const View sums = part_of(dx, box);
      const Span ranks{starts[first], starts[end] - starts[first]};
      if (ranks.extent == 0) return fill(sums, 0, alone);
      if (ranks.extent > room) return sum_in_parts(sorted, box, ranks, room, sums, alone);
      Numbers lengths(end - first);
      for (int64_t i = 0; i < end - first; ++i)
        lengths[i] = starts[first + i + 1] - starts[first + i];
      Holder holder;
      sum_segments(terms_of(sorted, box, ranks, holder, alone), lengths, sums, alone);
    });
  }

  [[gnu::noinline]] void sum_segments(const ConstView& terms, const Numbers& lengths,
                                      const View& sums, const Context& alone) const {
    const GroupedArguments given{
        job_.operation, Reduction::kSum, terms, axis_, {lengths.data(), {std::ssize(lengths)}}};
    const Grouping segments(given, {axis_, terms.shape[axis_], sums.shape}, alone);
    const Recipe sum = wide_recipe_for(Reduction::kSum, terms.dtype, {}, {});
    fold_groups({terms, segments, kAll}, {sum, sum}, sums);
  }

  // Of the members that have those ranks once they are sorted.
  [[gnu::noinline]] View terms_of(const Roster& sorted, const Box& box, const Span& ranks,
                                  Holder& holder, const Context& alone) const {
    Block block{box, {}};
    block.box[axis_] = {0, ranks.extent};
    const std::optional<Integers>& order = sorted.places();
    for (int64_t rank = ranks.start; rank < ranks.start + ranks.extent; ++rank) {
      list(block, grouping_.roster(), order ? (*order)[rank] : rank);
      block.groups.push_back(segment_of(block.members.back()));
    }
    View terms = holder.make(x_.dtype, shape_of(block));
    map(block, terms, alone);
    return terms;
  }

  // For one place that is taken more often than a block has room for, such as a padding token.
  [[gnu::noinline]] void sum_in_parts(const Roster& sorted, const Box& box, const Span& ranks,
                                      int64_t room, const View& sums, const Context& alone) const {
    constexpr int64_t kMostParts = 64;
    Holder holder;
    Dims shape = sums.shape;
    shape[axis_] = kMostParts;
    const View parts = holder.make(DType::kFloat64, shape);
    const auto some = [&](int64_t first, int64_t count) {
      View chosen = parts;
      chosen.data = bytes_of(parts.data) + first * parts.byte_strides[axis_];
      chosen.shape[axis_] = count;
      return chosen;
    };
    for (int64_t done = 0, held = 0; done < ranks.extent; done += room) {
      Holder own;
      const Span span{ranks.start + done, std::min(room, ranks.extent - done)};
      reduce(Reduction::kSum, terms_of(sorted, box, span, own, alone), {axis_}, some(held++, 1),
             {.dtype = DType::kFloat64}, alone);
      if (held < kMostParts && done + room < ranks.extent) continue;
      reduce(Reduction::kSum, some(0, std::exchange(held, 1)), {axis_}, some(0, 1), {}, alone);
    }
    copy(some(0, 1), sums, alone);
  }

  const Row& row_;
  Gradient rule_;
  const GroupedSpec& spec_;
  const Grouping& grouping_;
  const Context& context_;
  int axis_;
  ConstView x_;
  SlabMap::Job job_;
  Holder holder_;
  std::optional<ConstView> of_groups_[std::tuple_size_v<Operands>];  // as the result is shaped
  std::optional<ConstView> shared_;
};

// Views are large, and a gradient's calls nest, so what can stays off the stack.
[[gnu::noinline]] std::unique_ptr<const GroupedSpec> spec_for(GroupedArguments given,
                                                              const BackwardOptions& options) {
  given.fill_value.reset();
  const ReduceOptions forward{.correction = options.correction,
                              .where = options.where,
                              .weights = options.weights,
                              .initial = options.initial};
  return std::make_unique<GroupedSpec>(grouped_spec(given, forward, {}));
}

}  // namespace

void run_grouped_backward(const GroupedArguments& given, const ConstView& y, const ConstView& dy,
                          const View& dx, const BackwardOptions& options,
                          const Context& given_context) {
  const std::string_view operation = given.operation;
  const Context context = without_scratch(given_context);
  const ConstView& x = given.x;
  const Row& row = row_of(given.reduction);
  check_on_cpu(operation, context);
  const Gradient rule = gradient_for(operation, row, options, true);
  if (!is_float(x.dtype)) {
    fail<DTypeError>(operation, ": x has dtype ", x.dtype, "; expected a float type");
  }
  const std::unique_ptr<const GroupedSpec> held_spec = spec_for(given, options);
  const GroupedSpec& spec = *held_spec;
  const auto check = [&](std::string_view name, const ConstView& view, const Dims& shape) {
    check_layout(operation, name, view);
    check_dtype(operation, name, view.dtype, x.dtype);
    check_shape(operation, name, view.shape, shape);
    check_data(operation, name, view.data, view.shape);
  };
  const bool is_linear = given.reduction == Reduction::kSum || given.reduction == Reduction::kMean;
  const bool reads_x = !is_linear || options.dweights;
  const bool reads_y = rule.reads_y && rule.divisor.empty();
  if (reads_x) check("x", x, x.shape);
  if (reads_y) check("y", y, spec.shape.result);
  check("dy", dy, spec.shape.result);
  check_writable(operation, "dx", dx);
  check("dx", dx, x.shape);
  if (options.dweights) {
    if (!options.weights) fail(operation, ": dweights is given; expected weights too");
    check_writable(operation, "dweights", *options.dweights);
    check("dweights", *options.dweights, options.weights->shape);
  }
  spec.selection.check_data(operation, context);
  const Grouping grouping(given, spec.shape, context);
  grouping.check_labels();
  if (element_count(x.shape) == 0 || grouping.groups() == 0 || grouping.longest() == 0) {
    if (options.dweights) fill(*options.dweights, 0, context);
    return fill(dx, 0, context);
  }

  const auto overlaps_input = [&](const View& out) {
    return (reads_x && may_overlap(x, out)) || (reads_y && may_overlap(y, out)) ||
           may_overlap(dy, out) || grouping.may_overlap(out) ||
           spec.selection.may_overlap(out.data, footprint_of(out));
  };
  const auto gradient_by = [&](const Gradient& own, bool with_x) {
    return std::make_unique<GroupedGradient>(given, spec, grouping, own, y, dy, options, with_x);
  };
  const cpu::ExactComparisons exact(row.needs_elements);
  Holder holder;
  std::optional<View> dweights;  // held back, as it may overlap anything
  write_apart(dx, overlaps_input(dx), context, [&](const View& target) {
    if (options.dweights) {
      const View sums = dweights.emplace(holder.make(x.dtype, options.dweights->shape));
      const auto of_weights = gradient_by(row.weighting.of_weights, true);
      if (spec.weighs_members) {
        of_weights->sum_members(sums);
      } else {  // dx has room for the terms
        of_weights->map_places(target);
        sum_to(target, {sums.data, sums.dtype, grouped_weights(given, spec.shape, sums).view.shape},
               context);
      }
    }
    gradient_by(rule, !is_linear)->map_places(target);
  });
  if (dweights && options.dweights) copy(*dweights, *options.dweights, context);
}

void group_reduce_backward(Reduction reduction, const ConstView& x, const Groups& groups,
                           const ConstView& y, const ConstView& dy, const View& dx,
                           const BackwardOptions& options, const Context& context) {
  run_grouped_backward(arguments_of("group_reduce_backward", reduction, x, groups, dy), y, dy, dx,
                       options, context);
}

void segment_reduce_backward(Reduction reduction, const ConstView& x, const Segments& segments,
                             const ConstView& y, const ConstView& dy, const View& dx,
                             const BackwardOptions& options, const Context& context) {
  run_grouped_backward(arguments_of("segment_reduce_backward", reduction, x, segments), y, dy, dx,
                       options, context);
}

}  // namespace axfold
