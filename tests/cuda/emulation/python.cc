// What the libraries in python/ call through ctypes. They keep their own caches of memory, and
// their own work is not counted.
#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include "machine.h"

using namespace emulation;  // NOLINT(google-build-using-namespace): this is a part of it

namespace {

// DLPack's DLManagedTensor.
struct Tensor {
  std::byte* data;
  int32_t device_type;
  int32_t device;
  int32_t rank;
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;
  uint64_t byte_offset;
  void* manager;
  void (*deleter)(Tensor*);
};

// Of one that has no gaps.
size_t bytes_of(const Tensor& tensor) {
  size_t bytes = tensor.bits / 8;
  for (int i = 0; i < tensor.rank; ++i) bytes *= tensor.shape[i];
  return bytes;
}

// The tensor's owner gets it back as it is now, after `work`.
void before_release(Tensor& tensor, Work work) {
  using Hook = std::pair<Tensor, Work>;
  tensor.manager = new Hook(tensor, std::move(work));
  tensor.deleter = [](Tensor* released) {
    const std::unique_ptr<Hook> hook(static_cast<Hook*>(released->manager));
    hook->second();
    *released = hook->first;
    released->deleter(released);
  };
}

int64_t open_loans = 0;

}  // namespace

extern "C" {

const Counters* emulation_counters() { return &counters(); }

int emulation_current_device() { return current_device(); }
void emulation_set_device(int device) { cudaSetDevice(device); }

cudaStream_t emulation_new_stream(int device) {
  const auto lock = lock_machine();
  return &new_stream(device);
}

void emulation_destroy_stream(cudaStream_t stream) { cudaStreamDestroy(stream); }

void emulation_finish(cudaStream_t stream, int device) {
  const auto lock = lock_machine();
  finish(stream_of(stream, device));
}

void* emulation_allocate(size_t bytes, int device) {
  const auto lock = lock_machine();
  return allocate(bytes, device);
}

// A cache makes no call of CUDA for this, so the stream may be gone.
void emulation_release(void* data, cudaStream_t stream, int device) {
  const auto lock = lock_machine();
  free_in_order(data, stream != nullptr ? *stream : stream_of(stream, device));
}

void emulation_transfer(void* to, const void* from, size_t bytes, cudaStream_t stream, int device) {
  const auto lock = lock_machine();
  Stream& carrier = stream_of(stream, device);
  if (carrier.captured) fault("a library's own work cannot be captured here");
  copy_in_order(to, from, bytes, carrier);
  finish(carrier);
}

void emulation_begin_capture(cudaStream_t stream) {
  const auto lock = lock_machine();
  begin_capture(*stream);
}

Work* emulation_end_capture(cudaStream_t stream) {
  const auto lock = lock_machine();
  return new Work(end_capture(*stream));
}

void emulation_replay(const Work* graph, cudaStream_t stream, int device) {
  const auto lock = lock_machine();
  enqueue(stream_of(stream, device), *graph);
}

// The tensor's host memory counts as the device's, until the tensor is released.
void emulation_lend(Tensor* tensor, int device) {
  const auto lock = lock_machine();
  const std::byte* const data = tensor->data + tensor->byte_offset;
  const size_t bytes = bytes_of(*tensor);
  begin_loan(data, bytes, device);
  ++open_loans;
  before_release(*tensor, [=] {
    const auto held = lock_machine();
    end_loan(data, bytes);
    --open_loans;
  });
}

int64_t emulation_open_loans() {
  const auto lock = lock_machine();
  return open_loans;
}

// Points a device's tensor, which is ready on `ready`, at a copy on the host. `reader` reads the
// original too, but only when it is waited for, so by then that must not have been freed.
void emulation_mirror(Tensor* tensor, cudaStream_t ready, cudaStream_t reader) {
  const auto lock = lock_machine();
  const size_t bytes = bytes_of(*tensor);
  const std::byte* const original = tensor->data + tensor->byte_offset;
  void* copy = nullptr;
  if (posix_memalign(&copy, 256, std::max<size_t>(bytes, 1)) != 0) fault("the host is full");
  emulation_transfer(copy, original, bytes, ready, tensor->device);
  read_in_order(original, *reader);
  before_release(*tensor, [copy] { std::free(copy); });
  tensor->data = static_cast<std::byte*>(copy);
  tensor->byte_offset = 0;
}

}  // extern "C"
