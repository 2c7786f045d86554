#pragma once

#include <cuda_runtime.h>

#include "reducers/lane.h"

namespace axfold::cuda {

using reducers::Lane;
using reducers::reinterpreted;
using reducers::rounded_to_odd;
using reducers::Rounding;
using reducers::Unsigned;

// The 16-bit floats share the kernels of float32. This is the reducer that finishes for them.
template <class R>
struct ForHalves {
  using Type = R;
};
template <template <class> class R>
struct ForHalves<R<Lane<float>>> {
  using Type = R<Lane<float, Rounding::kToOdd>>;
};
template <template <class, reducers::Nan> class R, reducers::Nan kNan>
struct ForHalves<R<Lane<float>, kNan>> {
  using Type = R<Lane<float, Rounding::kToOdd>, kNan>;
};
template <class A, class B>
struct ForHalves<reducers::Both<A, B>> {
  using Type = reducers::Both<typename ForHalves<A>::Type, typename ForHalves<B>::Type>;
};

}  // namespace axfold::cuda
