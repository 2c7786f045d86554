// Dense arrays that own their elements.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "axfold/context.h"
#include "axfold/view.h"

namespace axfold::graph {

// The numbers are Caffe2's: operators take them as arguments.
enum class DataType : uint8_t {
  kFloat32 = 1,
  kInt32 = 2,
  kString = 4,
  kBool = 5,
  kUint8 = 6,
  kInt8 = 7,
  kUint16 = 8,
  kInt16 = 9,
  kInt64 = 10,
  kFloat16 = 12,
  kFloat64 = 13,
};

std::string_view name_of(DataType type);

// These throw DTypeError where one list has no match in the other.
DType to_dtype(DataType type);
DataType to_data_type(DType dtype);

struct TensorType {
  DataType dtype = DataType::kFloat32;
  Dims shape;

  // The number of elements. Throws ValueError for a negative extent, or if no memory could hold
  // them.
  int64_t size() const;

  bool operator==(const TensorType&) const = default;
};

// Where a tensor's elements lie: on the CPU, or on a GPU in the order of one of its streams, which
// must outlive the tensor.
struct Placement {
  int32_t gpu = -1;
  CUstream_st* stream = nullptr;

  bool is_gpu() const { return gpu >= 0; }
  Context context() const {
    return {.device = is_gpu() ? Device::kCuda : Device::kCpu, .stream = stream};
  }

  bool operator==(const Placement&) const = default;
};

// In C order. Copies are deep. Strings always lie on the CPU.
class Tensor {
 public:
  Tensor() = default;  // float32, of shape (0,)
  // Of zeros, or of empty strings.
  explicit Tensor(const TensorType& type, const Placement& placement = {});
  // For one that is about to be written whole. On a GPU it holds whatever its memory did.
  static Tensor for_overwrite(const TensorType& type, const Placement& placement);
  explicit Tensor(const ConstView& values);  // which lie on the CPU
  template <class T>
  Tensor(const Dims& shape, const std::vector<T>& values)
      : Tensor(TensorType{data_type_of<T>(), shape}) {
    expect_size(values.size());
    std::copy(values.begin(), values.end(), elements<T>().begin());
  }

  Tensor(const Tensor& other) : Tensor(other.copied_to(other.placement_)) {}
  Tensor(Tensor&& other) noexcept { swap(*this, other); }
  Tensor& operator=(Tensor other) noexcept {
    swap(*this, other);
    return *this;
  }
  ~Tensor() = default;
  friend void swap(Tensor& a, Tensor& b) noexcept;

  const TensorType& type() const { return type_; }
  DataType dtype() const { return type_.dtype; }
  const Dims& shape() const { return type_.shape; }
  int64_t size() const { return size_; }
  const Placement& placement() const { return placement_; }

  // It waits for the streams of both.
  Tensor copied_to(const Placement& target) const;

  void* data() { return strings_.empty() ? numbers_.get() : strings_.data(); }
  const void* data() const { return strings_.empty() ? numbers_.get() : strings_.data(); }

  // For the array API, which takes no strings.
  View view() { return {data(), to_dtype(dtype()), shape()}; }
  ConstView view() const { return {data(), to_dtype(dtype()), shape()}; }

  // Throws DTypeError unless the elements are of type T, which may be std::string, and
  // ValueError if they lie on a GPU.
  template <class T>
  std::span<T> elements() {
    expect_readable(data_type_of<T>());
    return {static_cast<T*>(data()), static_cast<size_t>(size_)};
  }
  template <class T>
  std::span<const T> elements() const {
    expect_readable(data_type_of<T>());
    return {static_cast<const T*>(data()), static_cast<size_t>(size_)};
  }

 private:
  struct ForOverwrite {};
  Tensor(const TensorType& type, const Placement& placement, ForOverwrite tag);

  template <class T>
  static DataType data_type_of() {
    if constexpr (std::is_same_v<T, std::string>) {
      return DataType::kString;
    } else {
      return to_data_type(dtype_of<T>());
    }
  }
  void expect_readable(DataType wanted) const;
  void expect_size(size_t count) const;

  TensorType type_{DataType::kFloat32, {0}};
  int64_t size_ = 0;
  Placement placement_;
  std::shared_ptr<void> numbers_;
  std::vector<std::string> strings_;
};

}  // namespace axfold::graph
