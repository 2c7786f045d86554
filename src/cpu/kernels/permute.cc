// Moves many small units of one pattern by table lookup: reversed or chosen channels, mirrored
// rows, every other element, tiny matrices, values repeated a few times.
#include <cstring>

#include "cpu/kernels/entries.h"
#include "cpu/kernels/fetcher.h"
#include "cpu/kernels/lanes.h"

namespace axfold::cpu::AXFOLD_TARGET {
namespace {

// Bytes can be looked up only within 16 of them, but words of 4 within a whole register.
template <class Word>
inline constexpr int kLanes = sizeof(Word) == 1 ? 16 : kVectorBytes / sizeof(Word);

template <class Word>
class Window {
 public:
  using V = Lanes<Word, kLanes<Word>>;

  AXFOLD_INLINE Window(const Permutation& permutation, int64_t start)
      : start_(start), picks_(0), supplies_(0) {
    Word picks[V::kLanes];
    Word supplies[V::kLanes];
    for (int i = 0; i < V::kLanes; ++i) {
      const int64_t pick = (permutation.sources[i] - start) / int64_t{sizeof(Word)};
      const bool has = pick >= 0 && pick < V::kLanes;
      picks[i] = has ? pick : 0;
      supplies[i] = has ? reducers::kHighest<Word> : 0;
    }
    picks_ = V::load(reinterpret_cast<const std::byte*>(picks));
    supplies_ = V::load(reinterpret_cast<const std::byte*>(supplies));
  }

  // The words that lie elsewhere are 0.
  AXFOLD_INLINE V part(const std::byte* from) const { return looked_up(from) & supplies_; }

  AXFOLD_INLINE V looked_up(const std::byte* from) const {
    const auto words = V::load(from + start_).part[0];
    if constexpr (sizeof(Word) == 1) {
      return V(FromParts(), hn::TableLookupBytes(words, picks_.part[0]));
    } else {
      return V(FromParts(),
               hn::TableLookupLanes(words, hn::IndicesFromVec(V::kTag, picks_.part[0])));
    }
  }

 private:
  int64_t start_;
  V picks_;
  V supplies_;
};

template <class Word, int... kOthers>
void permute_windows(const std::byte* from, std::byte* to, const Permutation& permutation,
                     Axis lines, MoveAhead& given) {
  const Permutation shape = permutation;
  const Window<Word> windows[] = {{permutation, shape.windows[0]},
                                  {permutation, shape.windows[kOthers]}...};
  const int64_t words = shape.units.to / int64_t{sizeof(Word)};
  const int64_t from_round = shape.round_units * shape.units.from;
  const int64_t to_round = shape.round_units * shape.units.to;
  Fetcher ahead(given.source);
  for (int64_t line = 0; line < lines.extent; ++line) {
    const std::byte* source = from + line * lines.from;
    std::byte* target = to + line * lines.to;
    const auto round = [&]() AXFOLD_LAMBDA {
      if constexpr (sizeof...(kOthers) == 0) {
        windows[0].looked_up(source).store(target);
      } else {
        (windows[0].part(source) | ... | windows[kOthers].part(source)).store(target);
      }
      source += from_round;
      target += to_round;
    };
    constexpr int kRounds = kLine / (kLanes<Word> * sizeof(Word));
    int64_t left = shape.rounds;
    for (; left >= kRounds; left -= kRounds) {
      ahead.fetch(kRounds * to_round);
      fetch_into_l1(target, kRunLeadBytes);
#pragma GCC unroll 4
      for (int i = 0; i < kRounds; ++i) round();
    }
    for (; left > 0; --left) round();
    for (left = shape.units.extent - shape.rounds * shape.round_units; left > 0; --left) {
#pragma GCC unroll 1
      for (int64_t i = 0; i < words; ++i, target += sizeof(Word)) {
        std::memcpy(target, source + permutation.sources[i], sizeof(Word));
      }
      source += shape.units.from;
    }
  }
}

template <class Word>
void permute_words(const std::byte* from, std::byte* to, const Permutation& permutation, Axis lines,
                   MoveAhead& ahead) {
  constexpr decltype(&permute) kByWindows[Permutation::kMostWindows] = {
      permute_windows<Word>, permute_windows<Word, 1>, permute_windows<Word, 1, 2>,
      permute_windows<Word, 1, 2, 3>};
  kByWindows[permutation.window_count - 1](from, to, permutation, lines, ahead);
}

}  // namespace

void permute(const std::byte* from, std::byte* to, const Permutation& permutation, Axis lines,
             MoveAhead& ahead) {
  if (swap_channels(from, to, permutation, lines, ahead)) return;
  (permutation.word_bytes == 1 ? permute_words<uint8_t>
                               : permute_words<uint32_t>)(from, to, permutation, lines, ahead);
}

}  // namespace axfold::cpu::AXFOLD_TARGET
