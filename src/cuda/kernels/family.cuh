// Turns a family's list into kernels. cmake/Families.cmake compiles this once for each.
#pragma once

#include "cuda/kernels/elementwise.cuh"
#include "cuda/kernels/fold.cuh"
#include "cuda/kernels/in_range.cuh"
#include "reducers/list.h"
#include "tensor/dtypes.h"

namespace axfold::cuda {

template <class T>
struct At {
  const OperandValues<T>& values;

  AXFOLD_INLINE Lane<T> x() const { return values[0]; }
  AXFOLD_INLINE Lane<T> y() const { return values[1]; }
  AXFOLD_INLINE Lane<T> dy() const { return values[2]; }
  AXFOLD_INLINE Lane<T> first() const { return values[3]; }
  AXFOLD_INLINE Lane<T> second() const { return values[4]; }
  AXFOLD_INLINE Lane<T> third() const { return values[5]; }
  AXFOLD_INLINE Lane<T> fourth() const { return values[6]; }
};

template <class... Rules>
struct Derivatives {
  static constexpr int kStreamed = kStreamedOfDerivative;

  template <class T, class Visit>
  __device__ __forceinline__ static void with_rule(const ElementwiseJob& job, const Visit& visit) {
    choose<Rules...>(job.rule, [&]<class Rule>(Rule) {
      visit([&](const OperandValues<T>& values) {
        return Rule::of(At<T>{values}, job.options).value;
      });
    });
  }
};

// -1 if no entry has the name.
int place_of(std::string_view name, auto... entries) {
  int place = 0;
  return ((++place, entries.name == name) || ...) ? place - 1 : -1;
}

// This runs on the host, for which nvcc empties the reducers' functions. So it may read their
// constants and sizes, but must not ask what a function returns.
//
// Narrow elements widen as they are loaded, and so share the kernels of T, the working type.
template <class T>
struct ReducerSearch : reducers::Reader {
  std::string_view wanted;
  FoldKernels& found;

  template <class... Entries>
  void reducers(Entries... entries) {
    consider<false, FinisherOf<Entries>...>(place_of(wanted, entries...));
  }
  template <class... Entries>
  void hot_reducers(Entries... entries) {
    consider<true, FinisherOf<Entries>...>(place_of(wanted, entries...));
  }

  // What does no arithmetic has nothing to round.
  template <class Entry, class R = KeptInRange<typename Entry::template For<Lane<T>>, T>>
  using FinisherOf = Finisher<
      R, std::conditional_t<std::is_same_v<T, float> && !R::kOrderFree,
                            typename Entry::template For<Lane<T, reducers::Rounding::kToOdd>>, R>>;

  template <bool kHot, class... Members>
  void consider(int place) {
    if (place < 0) return;
    using F = Finishers<Members...>;
    found = {.any = fold_kernel<F, T, 1>,
             .wide = nullptr,
             .staged = nullptr,
             .working = dtype_of<T>(),
             .finisher = place,
             .state_bytes = sizeof(typename F::State),
             .weighed = F::R::kWeighed,
             .merges_slowly = F::R::kMergesSlowly};
    if constexpr (kHot) found.staged = staged_fold_kernel<F, T>;
    if constexpr (kHot && sizeof(T) == 4) found.wide = fold_kernel<F, T, kWideColumns>;
  }
};

template <class T>
struct DerivativeSearch : reducers::Reader {
  std::string_view wanted;
  GradientKernel& found;

  template <class... D>
  void derivatives(reducers::Derives<D>... entries) {
    const int place = place_of(wanted, entries...);
    if (place >= 0) found = {elementwise<Derivatives<D...>, T>, place};
  }
};

template <class Family>
void FamilyKernels<Family>::find_reducer(std::string_view name, DType reads, FoldKernels& found) {
  with_type(reads, [&]<class T>(T /*zero*/) {
    if constexpr (reducers::kIsFloat<T>) {
      ReducerSearch<reducers::Working<T>> search{{}, name, found};
      Family::template list<reducers::Working<T>>(search);
    } else {
      using Wider = std::conditional_t<std::is_same_v<T, uint32_t>, int64_t, int32_t>;
      ReducerSearch<std::conditional_t<sizeof(T) == 8, T, Wider>> search{{}, name, found};
      Family::template list<T>(search);
    }
  });
}

template <class Family>
void FamilyKernels<Family>::find_derivative(std::string_view name, DType working,
                                            GradientKernel& found) {
  with_type(working, [&]<class T>(T /*zero*/) {
    DerivativeSearch<T> search{{}, name, found};
    Family::template list<T>(search);
  });
}

}  // namespace axfold::cuda
