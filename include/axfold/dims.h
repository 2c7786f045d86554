// Shapes, strides and lists of axes, held without allocating.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>

namespace axfold {

inline constexpr int kMaxRank = 64;

namespace detail {

[[noreturn]] void throw_too_many_axes();

// A vector with its elements inside it. Making or copying one touches only those in use, which
// keeps the cost of a call on a tiny array independent of kMaxRank.
template <class T, int kCapacity>
class InlineVector {
 public:
  InlineVector() {}  // NOLINT(modernize-use-equals-default): that would zero the storage
  InlineVector(std::initializer_list<T> items) { append(items); }
  explicit InlineVector(std::span<const T> items) { append(items); }
  InlineVector(const InlineVector& other) { append(other); }
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): each element is assigned to itself
  InlineVector& operator=(const InlineVector& other) {
    size_ = other.size_;
    for (int i = 0; i < size_; ++i) items_[i] = other.items_[i];
    return *this;
  }
  ~InlineVector() = default;

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return items_; }
  const T* data() const { return items_; }
  T* begin() { return items_; }
  const T* begin() const { return items_; }
  T* end() { return items_ + size_; }
  const T* end() const { return items_ + size_; }
  T& operator[](int64_t i) { return items_[i]; }
  const T& operator[](int64_t i) const { return items_[i]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }

  void push_back(const T& item) {
    if (size_ == kCapacity) throw_too_many_axes();
    items_[size_++] = item;
  }
  void pop_back() { --size_; }
  void clear() { size_ = 0; }

  friend bool operator==(const InlineVector& a, const InlineVector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  void append(const auto& items) {
    for (const T& item : items) push_back(item);
  }

  int size_ = 0;
  T items_[kCapacity];
};

}  // namespace detail

// Up to kMaxRank integers, with the familiar part of std::vector's interface.
using Dims = detail::InlineVector<int64_t, kMaxRank>;

// The axes to reduce: `{0, -1}`, `Axes::all()`, or `{}` for none. Negative ones count from the end.
class Axes {
 public:
  Axes(std::initializer_list<int64_t> axes) : list_(axes) {}
  explicit Axes(std::span<const int64_t> axes) : list_(axes) {}
  static Axes all() { return Axes(std::nullopt); }

  bool is_all() const { return all_; }
  const Dims& list() const { return list_; }

 private:
  explicit Axes(std::nullopt_t /*no list*/) : all_(true) {}

  Dims list_;
  bool all_ = false;
};

}  // namespace axfold
