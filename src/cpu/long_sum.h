// The exact total of one slice, for any data, in time that is linear in its length.
#pragma once

#include "axfold/context.h"
#include "axfold/view.h"
#include "reducers/long_total.h"

namespace axfold::cpu {

// The masks are those of Companions, with the shape of `x`, and may be null. With a context of one
// thread, it neither allocates nor throws.
reducers::LongTotal long_sum(const ConstView& x, const ConstView* where, const ConstView* hidden,
                             bool skips_nan, const Context& context);

}  // namespace axfold::cpu
