// Copies through cudnnTransformTensor, for operators that ask for that engine.
#include <dlfcn.h>

#include <map>
#include <mutex>
#include <optional>

#include "cuda/cudnn_abi.h"
#include "cuda/launch.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold::cuda {
namespace {

constexpr int kLeastRank = 4;
constexpr char kFileName[] = "libcudnn.so.9";

struct Search {
  std::mutex mutex;
  std::vector<std::string> folders;
};

Search& search() {
  static auto& only = *new Search;  // a thread may call as the process exits
  return only;
}

// A process can hold only one cuDNN, so ours must be that which another library has loaded, or
// will.
void* open_library() {
  constexpr int kMode = RTLD_NOW | RTLD_LOCAL;
  if (void* const loaded = dlopen(kFileName, kMode | RTLD_NOLOAD)) return loaded;
  const std::lock_guard lock(search().mutex);
  for (const std::string& folder : search().folders) {
    if (void* const found = dlopen(text(folder, "/", kFileName).c_str(), kMode)) return found;
  }
  return dlopen(AXFOLD_CUDNN_LIBRARY, kMode);
}

std::optional<cudnn::Functions<>> load_library() {
  void* const library = open_library();
  if (library == nullptr) return {};
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    if (function == nullptr) {
      fail<DeviceError>(kFileName, " has no ", name, "; expected cuDNN 9");
    }
  };
  cudnn::Functions<> api{};
  find(api.create, "cudnnCreate");
  find(api.set_stream, "cudnnSetStream");
  find(api.create_descriptor, "cudnnCreateTensorDescriptor");
  find(api.destroy_descriptor, "cudnnDestroyTensorDescriptor");
  find(api.set_descriptor, "cudnnSetTensorNdDescriptor");
  find(api.transform, "cudnnTransformTensor");
  find(api.error_string, "cudnnGetErrorString");
  find(api.version, "cudnnGetVersion");
  return api;
}

// A view in cuDNN's terms: strides count elements, and leading ones pad the rank.
struct Layout {
  int type;
  int rank = 0;
  int extents[cudnn::kMostRank] = {};
  int strides[cudnn::kMostRank] = {};
};

std::optional<int> type_of(DType dtype) {
  if (dtype == DType::kFloat32) return cudnn::kFloat;
  if (dtype == DType::kFloat64) return cudnn::kDouble;
  return dtype == DType::kFloat16 ? std::optional(cudnn::kHalf) : std::nullopt;
}

std::optional<Layout> layout_of(const ConstView& view) {
  const std::optional<int> type = type_of(view.dtype);
  const int64_t size = size_of(view.dtype);
  const int64_t span = footprint_of(view).end / size;
  if (!type || view.byte_swapped || view.rank() > cudnn::kMostRank || span == 0 ||
      span >= INT32_MAX || Alignment(view.data).bytes() < size) {
    return {};
  }
  Layout layout{*type};
  const auto append = [&](int64_t extent, int64_t stride) {
    layout.extents[layout.rank] = static_cast<int>(extent);
    layout.strides[layout.rank++] = static_cast<int>(stride);
  };
  for (int i = view.rank(); i < kLeastRank; ++i) append(1, span);
  for (int i = 0; i < view.rank(); ++i) {
    const int64_t stride = view.byte_strides[i];
    if (stride <= 0 || stride % size != 0 || stride / size > span) return {};
    append(view.shape[i], stride / size);
  }
  return layout;
}

class Library {
 public:
  explicit Library(const cudnn::Functions<>& api) : api_(api) {}

  int64_t version() const { return static_cast<int64_t>(api_.version()); }

  bool transform(const Layout& from, const void* x, const Layout& to, void* y, Stream stream) {
    const Descriptor source = new_descriptor();
    const Descriptor target = new_descriptor();
    if (!describe(source, from) || !describe(target, to)) return false;

    static constexpr float kNarrow[] = {1, 0};
    static constexpr double kWide[] = {1, 0};
    const auto scalar = [&](int i) {
      return from.type == cudnn::kDouble ? static_cast<const void*>(kWide + i) : kNarrow + i;
    };
    const std::lock_guard lock(mutex_);  // a handle holds the stream
    cudnn::Handle& handle = handles_[current_device()];
    if (handle == nullptr) require(api_.create(&handle), "start");
    require(api_.set_stream(handle, stream), "take the stream");
    return supported(api_.transform(handle, scalar(0), source.get(), x, scalar(1), target.get(), y),
                     "transform a tensor");
  }

 private:
  using Descriptor = std::unique_ptr<cudnnTensorStruct, int (*)(cudnn::Descriptor)>;

  void require(int status, std::string_view action) const {
    if (status != cudnn::kSuccess) {
      fail<DeviceError>("cuDNN could not ", action, ": ", api_.error_string(status));
    }
  }

  bool supported(int status, std::string_view action) const {
    if (status / 1000 == cudnn::kNotSupported / 1000) return false;
    require(status, action);
    return true;
  }

  Descriptor new_descriptor() const {
    cudnn::Descriptor descriptor = nullptr;
    require(api_.create_descriptor(&descriptor), "create a descriptor");
    return {descriptor, api_.destroy_descriptor};
  }

  bool describe(const Descriptor& descriptor, const Layout& layout) const {
    return supported(api_.set_descriptor(descriptor.get(), layout.type, layout.rank, layout.extents,
                                         layout.strides),
                     "describe a tensor");
  }

  cudnn::Functions<> api_;
  std::mutex mutex_;
  std::map<int, cudnn::Handle> handles_;  // by device; they last as long as the process
};

// Null if it is not installed.
Library* library() {
  static Library* const loaded = [] {
    const auto api = load_library();
    return api ? new Library(*api) : nullptr;
  }();
  return loaded;
}

}  // namespace

void look_for_cudnn_in(const std::vector<std::string>& folders) {
  const std::lock_guard lock(search().mutex);
  search().folders = folders;
}

int64_t cudnn_version() { return library() != nullptr ? library()->version() : 0; }

bool copy_with_cudnn(const ConstView& from, const View& to, const Context& context) {
  const std::optional<Layout> source = layout_of(from);
  const std::optional<Layout> target = layout_of(to);
  if (!source || !target) return false;
  return library() != nullptr &&
         library()->transform(*source, from.data, *target, to.data, context.stream);
}

}  // namespace axfold::cuda
