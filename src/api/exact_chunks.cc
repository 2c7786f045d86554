// After the header of api/partial.h, each slice has its count, its special value, the range of its
// digits that are not 0, and those digits: all words of 8 bytes.
#include "api/exact_chunks.h"

#include <bit>
#include <cstring>

#include "api/checks.h"
#include "api/copy.h"
#include "api/exact_totals.h"
#include "api/partial.h"
#include "cpu/float_mode.h"
#include "tensor/text.h"

namespace axfold::exact_chunks {
namespace {

using reducers::LongTotal;

class Writer {
 public:
  explicit Writer(const Dims& shape) {
    put(0);
    for (const int64_t extent : shape) put(extent);
  }

  void write(LongTotal total) {
    total.carry_magnitude();
    int64_t first = 0;
    int64_t end = LongTotal::kDigits;
    while (end > 0 && total.digits[end - 1] == 0) --end;
    while (first < end && total.digits[first] == 0) ++first;
    put(total.count);
    put(std::bit_cast<int64_t>(total.special));
    put(first << 8 | end);
    for (int64_t i = first; i < end; ++i) put(total.digits[i]);
  }

  std::vector<std::byte> bytes;

 private:
  void put(int64_t word) {
    const auto* const first = reinterpret_cast<const std::byte*>(&word);
    bytes.insert(bytes.end(), first, first + sizeof word);
  }
};

[[noreturn]] void refuse() {
  fail("merge: a partial result is damaged; expected one from the same version of axfold");
}

int64_t take_word(Partial& rest) {
  int64_t word;
  if (rest.size() < sizeof word) refuse();
  std::memcpy(&word, rest.data(), sizeof word);
  rest = rest.subspan(sizeof word);
  return word;
}

// Calls visit(the total over all partials) for each slice.
void for_each_total(Partials partials, const Dims& shape, const auto& visit) {
  std::vector<Partial> rests;
  for (const Partial partial : partials) rests.push_back(partial.subspan((1 + shape.size()) * 8));
  for (int64_t slice = 0; slice < element_count(shape); ++slice) {
    LongTotal total;
    total.clear();
    for (Partial& rest : rests) {
      total.count += take_word(rest);
      total.special += std::bit_cast<double>(take_word(rest));
      const int64_t range = take_word(rest);
      if (range < 0 || (range & 0xff) > LongTotal::kDigits) refuse();
      for (int64_t i = range >> 8; i < (range & 0xff); ++i) total.digits[i] += take_word(rest);
    }
    visit(total);
  }
}

}  // namespace

std::vector<std::byte> fold(const ReductionSpec& spec, const ConstView& chunk,
                            const Selection& selection, const Context& context) {
  const cpu::ExactArithmetic mode;
  const Dims shape = shape_after(chunk.shape, spec.reduced, true);
  Writer writer(shape);
  if (element_count(shape) > 0) {
    const ExactTotals totals(spec.recipe, chunk, spec.reduced, selection, context);
    for (int64_t slice = 0; slice < totals.slices(); ++slice) writer.write(totals.total(slice));
  }
  return std::move(writer.bytes);
}

std::vector<std::byte> fold(const Recipe& recipe, const GroupedInput& chunk) {
  const cpu::ExactArithmetic mode;
  Writer writer(chunk.grouping.result_shape());
  std::vector<LongTotal> totals(element_count(chunk.grouping.result_shape()));
  if (!totals.empty())
    fold_groups_to_states(chunk, recipe, recipe, 0, {bytes_of(totals.data()), 0, 0});
  for (const LongTotal& total : totals) writer.write(total);
  return std::move(writer.bytes);
}

Dims result_shape(Partials partials, int rank) {
  if (partials.empty()) fail("merge: there are no chunks; expected at least one");
  const Dims shape = PartialHeader::read(partials[0], rank).shape;
  for (const Partial partial : partials) {
    check_shape("merge", "the result of a chunk", PartialHeader::read(partial, rank).shape, shape);
  }
  return shape;
}

std::vector<std::byte> merge(Partials partials, int rank) {
  const cpu::ExactArithmetic mode;
  const Dims shape = result_shape(partials, rank);
  Writer writer(shape);
  for_each_total(partials, shape, [&](const LongTotal& total) { writer.write(total); });
  return std::move(writer.bytes);
}

void finish(const ReductionSpec& spec, Partials partials, const Selection& selection,
            const View& out, const Context& context) {
  const cpu::ExactArithmetic mode;
  const reducers::ExactRounding rounding = rounding_for(spec.recipe, selection);
  std::vector<double> results;
  for_each_total(partials, out.shape,
                 [&](LongTotal& total) { results.push_back(total.rounded(rounding)); });
  copy(ConstView(results.data(), out.shape), out, context);
}

}  // namespace axfold::exact_chunks
