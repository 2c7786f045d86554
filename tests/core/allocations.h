// Watches operator new, on all threads. It sees nothing in a sanitized build.
#pragma once

#include <cstdint>
#include <functional>

namespace axfold::test {

// How many allocations `work` asks for. Past the first `allowed`, they throw std::bad_alloc.
int64_t allocations_in(const std::function<void()>& work, int64_t allowed = INT64_MAX);

}  // namespace axfold::test
