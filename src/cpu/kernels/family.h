// Turns a family's list into kernels. cmake/Families.cmake compiles this once for each.
#pragma once

#include "cpu/kernels/add_turned.h"
#include "cpu/kernels/fold_rows.h"
#include "cpu/kernels/map.h"
#include "cpu/kernels/records.h"
#include "reducers/list.h"
#include "tensor/dtypes.h"

namespace axfold::cpu::AXFOLD_TARGET {

// A register's worth of T, or, for a reducer that widens, of T once it is 32 bits.
template <class T>
using FullLanes = Lanes<T, kVectorBytes / sizeof(T)>;
template <class T>
using WideningLanes = Lanes<T, kVectorBytes / (sizeof(T) < 4 ? 4 : sizeof(T))>;

// Few processors have only the oldest x86 target, so it makes do with the general kernels.
inline constexpr bool kHasHotKernels = !HWY_ARCH_X86 || kVectorBytes > 16;

// Those that read the input.
template <class R, class V, bool kHot>
void describe_folds(ReducerKernels& kernels) {
  using Accumulator = Reading<typename R::Accumulator>;
  using F = FullLanes<typename V::Element>;
  kernels.fold = fold<Accumulator, V>;
  kernels.stint_cells = V::kLanes;
  kernels.row_cells = kernels.row_strands = kRowStrands<R, V>;
  if constexpr (kHot && reducers::kResults<R> == 1) {
    kernels.fold_whole = fold_whole<R, V>;
    // Without AVX-512, sorting out part of a register gains little, and is slow to compile.
    if constexpr (kVectorBytes == 64 || std::is_same_v<V, F>)
      kernels.fold_channels = fold_channels<R, V>;
    if constexpr (AddsTurned<R, V>) {
      kernels.fold_turned = add_turned<R, V>;
    } else if constexpr (kElementBytes<V> == 4 && kVectorBytes > 16) {
      kernels.fold_turned = fold_turned<R, V>;
    }
  }
  if constexpr (kHot && R::kHasStint) {
    kernels.fold_stints = fold_stints<Accumulator, V, F>;
    kernels.fold_rows = fold_rows_in_stints<Accumulator, V, F>;
    kernels.stint_cells = kernels.row_cells = F::kLanes;
  } else if constexpr (kHot || !R::kOrderFree) {
    kernels.fold_rows = fold_rows<Accumulator, V>;
  }
  kernels.spares_minus_zero = kSparesMinusZero<R>;
  kernels.weighed = R::kWeighed && !kSparesMinusZero<R>;
  kernels.may_settle = requires { R::is_settled(R::start()); };
}

// Other dtypes are widened to these, or go through fold().
template <class T>
inline constexpr bool kHasRecordKernels = sizeof(T) == 8 || std::is_same_v<T, float>;

template <template <class> class R, class V, bool kHot>
void describe_records(ReducerKernels& kernels) {
  using T = typename V::Element;
  using One = Lanes<T, 1>;
  if constexpr (kHasRecordKernels<T>) {
    using Lone = Reading<typename R<One>::Accumulator>;
    using Wide = Reading<typename R<V>::Accumulator>;
    constexpr bool kIsHotFloat = kHot && std::is_floating_point_v<T>;
    constexpr bool kIsLight = kIsHotFloat && sizeof(typename Lone::State) <= 3 * sizeof(One);
    kernels.in_one_lane = {fold_lone_runs<Lone, One, kIsHotFloat>, scatter<Lone, One, kIsLight>};
    kernels.in_vectors.scatter = scatter<Wide, V, false>;
    if constexpr (kIsHotFloat) kernels.in_vectors.fold_runs = fold_listed_runs<Wide, V>;
  }
}

template <class R, class V>
void describe_merges(ReducerKernels& kernels) {
  kernels.merge = merge<typename R::Accumulator, V>;
  kernels.merge_pairs = merge_pairs<typename R::Accumulator, V>;
  kernels.vector_cells = V::kLanes;
  R::start().visit([&]<class L>(L& /*lanes*/) {
    kernels.field_bytes[kernels.fields++] = sizeof(typename L::Element);
  });
}

template <class R, class V>
void describe_results(ReducerKernels& kernels) {
  using Accumulator = typename R::Accumulator;
  using Result = decltype(R::finish(R::start(), {}));
  if constexpr (std::is_same_v<typename V::Element, double> && R::kScaling[0].power > 0) {
    kernels.rescale = rescale<Accumulator, V>;
  }
  kernels.finish = finish<R, V>;
  kernels.results = reducers::kResults<R>;
  if constexpr (reducers::kResults<R> == 2) {
    constexpr DType kDType = dtype_of<typename decltype(Result::second)::Element>();
    kernels.result_dtype = kDType;
  } else {
    constexpr DType kDType = dtype_of<typename Result::Element>();
    kernels.result_dtype = kDType;
  }
  kernels.order_free = R::kOrderFree;
  kernels.indexed = R::kIndexed;
  kernels.may_refuse = requires { R::is_void(R::start()); };
  kernels.scaling[0] = R::kScaling[0];
  kernels.scaling[1] = R::kScaling[1];
}

// Not string_view's own comparison, which might be emitted here with this target's instructions.
AXFOLD_INLINE bool is_same_name(std::string_view a, std::string_view b) {
  return a.size() == b.size() && __builtin_memcmp(a.data(), b.data(), a.size()) == 0;
}

template <class T>
struct ReducerSearch : reducers::Reader {
  std::string_view wanted;
  ReducerKernels& kernels;
  bool found = false;

  AXFOLD_INLINE void reducers(auto... entries) { (consider<false>(entries), ...); }
  AXFOLD_INLINE void hot_reducers(auto... entries) { (consider<kHasHotKernels>(entries), ...); }

  template <bool kHot, template <class> class R>
  AXFOLD_INLINE void consider(reducers::Named<R> entry) {
    using V = std::conditional_t<R<WideningLanes<T>>::kKeepsWidth, FullLanes<T>, WideningLanes<T>>;
    if (!is_same_name(entry.name, wanted)) return;
    kernels = {};
    describe_folds<R<V>, V, kHot>(kernels);
    describe_records<R, V, kHot>(kernels);
    describe_merges<R<V>, V>(kernels);
    describe_results<R<V>, V>(kernels);
    found = true;
  }
};

template <class T>
struct DerivativeSearch : reducers::Reader {
  std::string_view wanted;
  DerivativeKernel found = nullptr;

  template <class... D>
  AXFOLD_INLINE void derivatives(reducers::Derives<D>... entries) {
    ((found = is_same_name(entries.name, wanted) ? differentiate<D, T> : found), ...);
  }
};

template <class Family>
bool FamilyKernels<Family>::find_reducer(std::string_view name, DType dtype,
                                         ReducerKernels& kernels) {
  bool found = false;
  with_type(dtype, [&]<class T>(T /*zero*/) {
    ReducerSearch<T> search{{}, name, kernels};
    Family::template list<T>(search);
    found = search.found;
  });
  return found;
}

template <class Family>
DerivativeKernel FamilyKernels<Family>::find_derivative(std::string_view name, DType dtype) {
  DerivativeKernel found = nullptr;
  with_type(dtype, [&]<class T>(T /*zero*/) {
    DerivativeSearch<T> search{{}, name};
    Family::template list<T>(search);
    found = search.found;
  });
  return found;
}

}  // namespace axfold::cpu::AXFOLD_TARGET
