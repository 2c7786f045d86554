#include "axfold/graph/tensor.h"

#include <array>
#include <cstdlib>
#include <new>
#include <utility>

#include "api/copy.h"
#include "cuda/device.h"
#include "graph/text.h"

namespace axfold::graph {
namespace {

constexpr std::array<std::pair<DataType, DType>, 10> kNumericTypes{{
    {DataType::kFloat32, DType::kFloat32},
    {DataType::kFloat64, DType::kFloat64},
    {DataType::kInt32, DType::kInt32},
    {DataType::kInt64, DType::kInt64},
    {DataType::kBool, DType::kBool},
    {DataType::kInt8, DType::kInt8},
    {DataType::kUint8, DType::kUint8},
    {DataType::kInt16, DType::kInt16},
    {DataType::kUint16, DType::kUint16},
    {DataType::kFloat16, DType::kFloat16},
}};

// Beyond any address space, yet small enough that no size in bytes overflows.
constexpr int64_t kMaxElements = int64_t{1} << 56;

}  // namespace

std::string_view name_of(DataType type) {
  return type == DataType::kString ? "string" : axfold::name_of(to_dtype(type));
}

DType to_dtype(DataType type) {
  for (const auto& [data_type, dtype] : kNumericTypes) {
    if (data_type == type) return dtype;
  }
  if (type == DataType::kString) fail<DTypeError>("expected numbers, not strings");
  fail<DTypeError>("data type ", static_cast<int>(type), " is not one that a tensor can hold");
}

DataType to_data_type(DType dtype) {
  for (const auto& [data_type, candidate] : kNumericTypes) {
    if (candidate == dtype) return data_type;
  }
  fail<DTypeError>("a tensor cannot hold ", dtype,
                   "; expected bool, int8 to int64, uint8, uint16 or float16 to float64");
}

int64_t TensorType::size() const {
  int64_t product = 1;  // of the extents other than 0, so that the strides fit too
  bool empty = false;
  for (const int64_t extent : shape) {
    if (extent < 0) fail("shape ", shape, " has a negative extent");
    if (extent == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(product, extent, &product) || product > kMaxElements) {
      fail("shape ", shape, " is too large; its extents may multiply to at most 2^56");
    }
  }
  return empty ? 0 : product;
}

Tensor::Tensor(const TensorType& type, const Placement& placement, ForOverwrite /*tag*/)
    : type_(type), size_(type.size()) {
  if (type.dtype == DataType::kString) {
    strings_.resize(size_);
    return;
  }
  placement_ = placement;
  const DType dtype = to_dtype(type.dtype);
  const int64_t held = std::max<int64_t>(size_, 1);
  if (!placement.is_gpu()) {
    numbers_.reset(std::calloc(held, size_of(dtype)), std::free);
    if (numbers_ == nullptr) throw std::bad_alloc();
    return;
  }
  const cuda::DeviceScope scope(placement.gpu);
  numbers_ = cuda::allocate(held * size_of(dtype), placement.stream);
}

Tensor::Tensor(const TensorType& type, const Placement& placement)
    : Tensor(type, placement, ForOverwrite()) {
  if (!placement_.is_gpu()) return;
  const cuda::DeviceScope scope(placement_.gpu);
  cuda::zero(data(), size_ * size_of(to_dtype(dtype())), placement_.stream);
}

Tensor Tensor::for_overwrite(const TensorType& type, const Placement& placement) {
  return {type, placement, ForOverwrite()};
}

Tensor::Tensor(const ConstView& values)
    : Tensor(TensorType{to_data_type(values.dtype), values.shape}) {
  copy(values, view());
}

Tensor Tensor::copied_to(const Placement& target) const {
  Tensor copied = for_overwrite(type_, target);
  if (dtype() == DataType::kString) {
    copied.strings_ = strings_;
  } else if (!placement_.is_gpu() && !target.is_gpu()) {
    copy(view(), copied.view());
  } else {
    if (placement_.is_gpu() && target.is_gpu()) {
      const cuda::DeviceScope source(placement_.gpu);
      cuda::synchronize(placement_.stream);
    }
    const Placement& carrier = target.is_gpu() ? target : placement_;
    const cuda::DeviceScope scope(carrier.gpu);
    cuda::transfer(copied.data(), data(), size_ * size_of(to_dtype(dtype())), carrier.stream);
  }
  return copied;
}

void swap(Tensor& a, Tensor& b) noexcept {
  std::swap(a.type_, b.type_);
  std::swap(a.size_, b.size_);
  std::swap(a.placement_, b.placement_);
  a.numbers_.swap(b.numbers_);
  a.strings_.swap(b.strings_);
}

void Tensor::expect_readable(DataType wanted) const {
  if (placement_.is_gpu()) {
    fail("the tensor is on GPU ", placement_.gpu,
         "; expected one on the CPU, as copied_to({}) gives");
  }
  if (wanted != dtype()) fail<DTypeError>("the tensor holds ", dtype(), ", not ", wanted);
}

void Tensor::expect_size(size_t count) const {
  if (std::cmp_not_equal(count, size_)) {
    fail("shape ", shape(), " takes ", size_, " values, not ", count);
  }
}

}  // namespace axfold::graph
