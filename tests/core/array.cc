#include "array.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "tensor/buffer.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold::test {
namespace {

// Huge or NaN in every dtype, so that reading it spoils a result.
constexpr std::byte kPoison{0x7f};

int64_t whole_pages(int64_t bytes) {
  const int64_t page = getpagesize();
  return (bytes + page - 1) / page * page;
}

void for_each_element(const View& view, int axis, std::byte* at, const auto& visit) {
  if (axis == view.rank()) return visit(at);
  for (int64_t i = 0; i < view.shape[axis]; ++i) {
    std::byte* const next = at + i * view.byte_strides[axis];
    axis + 1 == view.rank() ? visit(next) : for_each_element(view, axis + 1, next, visit);
  }
}

uint64_t in_order(const View& view, uint64_t bits) {
  return view.byte_swapped ? __builtin_bswap64(bits) >> (64 - 8 * size_of(view.dtype)) : bits;
}

// A constant size makes it one instruction.
void copy_element(void* to, const void* from, int64_t bytes) {
  if (bytes == 1) std::memcpy(to, from, 1);
  if (bytes == 2) std::memcpy(to, from, 2);
  if (bytes == 4) std::memcpy(to, from, 4);
  if (bytes == 8) std::memcpy(to, from, 8);
}

}  // namespace

std::shared_ptr<std::byte> fenced_pages(int64_t bytes) {
  const int64_t page = getpagesize();
  const int64_t total = whole_pages(bytes) + 2 * page;
  void* const start = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  mprotect(bytes_of(start) + page, total - 2 * page, PROT_READ | PROT_WRITE);
  return {bytes_of(start) + page, [=](std::byte* /*data*/) { munmap(start, total); }};
}

Array::Array(DType type, const Dims& extents, const Layout& layout) : View(nullptr, type, extents) {
  byte_swapped = layout.swapped;
  int64_t stride = size_of(dtype) + layout.gap_bytes;
  for (int i = rank() - 1; i >= 0; --i) {
    const int64_t axis = layout.order.empty() ? i : layout.order[i];
    byte_strides[axis] = (layout.reversed >> axis & 1) != 0 ? -stride : stride;
    if ((layout.broadcast >> axis & 1) != 0) {
      byte_strides[axis] = 0;
    } else if (shape[axis] > 1) {
      stride *= shape[axis] + layout.padding;
    }
  }

  const Footprint footprint = footprint_of(*this);
  const int64_t bytes = footprint.end - footprint.begin;
  int64_t start = layout.shift_bytes;
  if (layout.fence == Fence::kNone) {
    const auto buffer = std::make_shared<Buffer>(start + bytes);
    memory_ = {buffer, buffer->data()};
  } else {
    memory_ = fenced_pages(bytes);
    start = layout.fence == Fence::kAfter ? whole_pages(bytes) - bytes : 0;
  }
  span_ = {memory_.get() + start, static_cast<size_t>(bytes)};
  std::memset(span_.data(), static_cast<int>(kPoison), bytes);
  data = span_.data() - footprint.begin;
}

Array Array::of(DType dtype, const Dims& shape, const Values& values, const Layout& layout) {
  Array array(dtype, shape, layout);
  array.set_values(values);
  return array;
}

int64_t Array::size() const { return element_count(shape); }

Array Array::permuted(const Dims& axes) const {
  Array result = *this;
  for (int i = 0; i < rank(); ++i) {
    result.shape[i] = shape[axes[i]];
    result.byte_strides[i] = byte_strides[axes[i]];
  }
  return result;
}

Array Array::at(int axis, int64_t index) const {
  Array result = *this;
  result.data = bytes_of(data) + index * byte_strides[axis];
  result.shape[axis] = 1;
  return result;
}

Bits Array::bits() const {
  Bits result(size());
  uint64_t* next = result.data();
  for_each_element(*this, 0, bytes_of(data), [&](const std::byte* at) {
    uint64_t bits = 0;
    copy_element(&bits, at, size_of(dtype));
    *next++ = in_order(*this, bits);
  });
  return result;
}

void Array::set_bits(const Bits& bits) const {
  size_t next = 0;
  for_each_element(*this, 0, bytes_of(data), [&](std::byte* at) {
    const uint64_t ordered = in_order(*this, bits.at(next++));
    copy_element(at, &ordered, size_of(dtype));
  });
}

Values Array::values() const {
  Values result;
  result.reserve(size());
  for (const uint64_t element : bits()) result.push_back(decode(dtype, element));
  return result;
}

void Array::set_values(const Values& values) const {
  Bits encoded;
  encoded.reserve(values.size());
  for (const Real value : values) encoded.push_back(encode(dtype, value));
  set_bits(encoded);
}

void Array::wipe() const {
  const uint64_t poison = 0x0101010101010101 * static_cast<uint64_t>(kPoison);
  for_each_element(*this, 0, bytes_of(data),
                   [&](std::byte* at) { copy_element(at, &poison, size_of(dtype)); });
}

bool Array::gaps_are_untouched() const {
  std::vector<std::byte> bytes(span_.begin(), span_.end());
  Array copy = *this;
  copy.data = bytes.data() + (bytes_of(data) - span_.data());
  copy.wipe();
  return std::ranges::all_of(bytes, [](std::byte byte) { return byte == kPoison; });
}

std::string Array::describe() const {
  return text(byte_swapped ? "swapped " : "", dtype, " ", shape, " with strides ", byte_strides,
              " at 64n+", reinterpret_cast<uintptr_t>(data) % 64);
}

Dims all_axes(int rank) { return axes_in(~uint64_t{0}, rank); }

Dims axes_in(uint64_t mask, int rank) {
  Dims axes;
  for (int i = 0; i < rank; ++i) {
    if ((mask >> i & 1) != 0) axes.push_back(i);
  }
  return axes;
}

Array by_slice(const Array& x, const Dims& axes) {
  Dims order;
  for (const bool reduced : {false, true}) {
    for (int i = 0; i < x.rank(); ++i) {
      if ((std::ranges::count(axes, i) > 0) == reduced) order.push_back(i);
    }
  }
  return x.permuted(order);
}

}  // namespace axfold::test
