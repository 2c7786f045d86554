// The little of cuDNN 9 that we call, declared here so that building needs none of its files.
// tests/cuda/cudnn_abi.cc compares it with the real header.
#pragma once

#include "cuda/device.h"

struct cudnnContext;
struct cudnnTensorStruct;

namespace axfold::cuda::cudnn {

using Handle = cudnnContext*;
using Descriptor = cudnnTensorStruct*;

inline constexpr int kMostRank = 8;

// The statuses of a category share their thousands.
inline constexpr int kSuccess = 0;
inline constexpr int kNotSupported = 3000;

inline constexpr int kFloat = 0;
inline constexpr int kDouble = 1;
inline constexpr int kHalf = 2;

// cuDNN's enumerations are passed as ints.
template <class Status = int, class DataType = int>
struct Functions {
  Status (*create)(Handle*);
  Status (*set_stream)(Handle, Stream);
  Status (*create_descriptor)(Descriptor*);
  Status (*destroy_descriptor)(Descriptor);
  Status (*set_descriptor)(Descriptor, DataType, int rank, const int* extents, const int* strides);
  Status (*transform)(Handle, const void* alpha, Descriptor, const void* x, const void* beta,
                      Descriptor, void* y);
  const char* (*error_string)(Status);
  size_t (*version)();
};

}  // namespace axfold::cuda::cudnn
