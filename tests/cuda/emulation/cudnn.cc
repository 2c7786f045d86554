// cudnnTransformTensor, with the limits that cuDNN documents for its descriptors.
#include <algorithm>
#include <vector>

#include "cuda/cudnn_abi.h"
#include "emulation.h"

struct cudnnContext {
  cudaStream_t stream = nullptr;
};

struct cudnnTensorStruct {
  int type = -1;
  std::vector<int> extents;
  std::vector<int> strides;
};

#ifndef EMULATED_CUDNN_VERSION
#define EMULATED_CUDNN_VERSION 90000
#endif

namespace {

using namespace axfold::cuda::cudnn;  // NOLINT(google-build-using-namespace): this implements it

constexpr int kBadParameter = 2000;

template <class T>
void transform(const cudnnTensorStruct& from, const T* x, const cudnnTensorStruct& to, T* y,
               size_t axis = 0) {
  if (axis == to.extents.size()) {
    *y = *x;
    return;
  }
  for (int64_t i = 0; i < to.extents[axis]; ++i) {
    transform(from, x + i * from.strides[axis], to, y + i * to.strides[axis], axis + 1);
  }
}

double scalar(const void* value, int type) {
  return type == kDouble ? *static_cast<const double*>(value) : *static_cast<const float*>(value);
}

}  // namespace

extern "C" {

int cudnnCreate(Handle* handle) {
  *handle = new cudnnContext;
  return kSuccess;
}

int cudnnSetStream(Handle handle, cudaStream_t stream) {
  handle->stream = stream;
  return kSuccess;
}

int cudnnCreateTensorDescriptor(Descriptor* descriptor) {
  *descriptor = new cudnnTensorStruct;
  return kSuccess;
}

int cudnnDestroyTensorDescriptor(Descriptor descriptor) {
  delete descriptor;
  return kSuccess;
}

int cudnnSetTensorNdDescriptor(Descriptor descriptor, int type, int rank, const int* extents,
                               const int* strides) {
  if (rank < 4 || rank > kMostRank || type < kFloat || type > kHalf) return kBadParameter;
  int64_t span = 1;
  for (int i = 0; i < rank; ++i) {
    if (extents[i] <= 0 || strides[i] <= 0) return kBadParameter;
    span += int64_t{extents[i] - 1} * strides[i];
  }
  if (span > INT32_MAX) return kBadParameter;
  *descriptor = {type, {extents, extents + rank}, {strides, strides + rank}};
  return kSuccess;
}

int cudnnTransformTensor(Handle handle, const void* alpha, Descriptor source, const void* x,
                         const void* beta, Descriptor target, void* y) {
  const int type = source->type;
  if (type != target->type || source->extents != target->extents || scalar(alpha, type) != 1 ||
      scalar(beta, type) != 0) {
    return kBadParameter;
  }
  ++emulation::counters().cudnn_transforms;
  emulation::enqueue(handle->stream, [from = *source, to = *target, x, y, type] {
    const auto as = [&]<class T>(T) {
      transform(from, static_cast<const T*>(x), to, static_cast<T*>(y));
    };
    type == kHalf ? as(uint16_t()) : type == kFloat ? as(uint32_t()) : as(uint64_t());
  });
  return kSuccess;
}

size_t cudnnGetVersion() { return EMULATED_CUDNN_VERSION; }

const char* cudnnGetErrorString(int) { return "CUDNN_STATUS_BAD_PARAM"; }

}  // extern "C"
