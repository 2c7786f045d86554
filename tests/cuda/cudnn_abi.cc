// Compiles only if our declarations agree with cuDNN's header, where that is installed.
#include "cuda/cudnn_abi.h"

#if __has_include(<cudnn.h>)
#include <cudnn.h>

namespace axfold::cuda::cudnn {

static_assert(sizeof(cudnnStatus_t) == sizeof(int) && sizeof(cudnnDataType_t) == sizeof(int));
static_assert(kMostRank == CUDNN_DIM_MAX);
static_assert(kSuccess == CUDNN_STATUS_SUCCESS && kNotSupported == CUDNN_STATUS_NOT_SUPPORTED);
static_assert(kFloat == CUDNN_DATA_FLOAT && kDouble == CUDNN_DATA_DOUBLE &&
              kHalf == CUDNN_DATA_HALF);
static_assert(sizeof(Functions<cudnnStatus_t, cudnnDataType_t>{
                  cudnnCreate, cudnnSetStream, cudnnCreateTensorDescriptor,
                  cudnnDestroyTensorDescriptor, cudnnSetTensorNdDescriptor, cudnnTransformTensor,
                  cudnnGetErrorString, cudnnGetVersion}) > 0);

}  // namespace axfold::cuda::cudnn
#endif
