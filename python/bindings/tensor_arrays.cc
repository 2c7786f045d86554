#include "tensor_arrays.h"

#include <algorithm>
#include <atomic>
#include <new>

#include "cpu/pool.h"
#include "cpu/tasks.h"
#include "plan/axis.h"
#include "tensor/buffer.h"
#include "tensor/text.h"

namespace axfold::python {
namespace {

// Most of the time for a large result goes to its page faults. NumPy draws the line here too.
constexpr int64_t kBytesWorthHugePages = 4 << 20;

int64_t bytes_for(const Dims& shape, int64_t element_bytes) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  int64_t bytes = element_bytes;
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes) || bytes > INT64_MAX / 2)
      throw std::bad_alloc();
  }
  return bytes;
}

// It lies at the start of its own memory, before its shape, strides and elements, so that a tiny
// result is one small allocation. PyTorch releases it on any thread, with or without the GIL.
struct Result : exchange::OwnedArray {
  static Result* make(const Dims& shape, const Dims& strides, nb::dlpack::dtype element) {
    const int rank = shape.size();
    const int64_t header_bytes = round_up(sizeof(Result) + sizeof(int64_t) * 2 * rank, kCacheLine);
    Buffer memory = reused_or_new(header_bytes + bytes_for(shape, element.bits / 8));
    std::byte* const start = memory.data();
    auto* const numbers = reinterpret_cast<int64_t*>(start + sizeof(Result));
    std::ranges::copy(strides, std::ranges::copy(shape, numbers).out);
    const nb::dlpack::dltensor description{.data = start + header_bytes,
                                           .device = {nb::device::cpu::value, 0},
                                           .ndim = rank,
                                           .dtype = element,
                                           .shape = numbers,
                                           .strides = numbers + rank};
    return new (start) Result{{.release = drop, .description = description}, std::move(memory)};
  }

  static void drop(OwnedArray* self) noexcept {
    auto* result = static_cast<Result*>(self);
    if (is_worth_keeping(result->memory.size())) result = spare.exchange(result);
    if (result != nullptr) const Buffer dropped = std::move(result->memory);
  }

  // glibc returns the top of its heap to the system once two such blocks lie free there, as a
  // result and its gradient do after each step. Their page faults would take five times as long as
  // a softmax.
  static bool is_worth_keeping(int64_t bytes) { return bytes >= 128 << 10 && bytes <= 32 << 20; }

  static Buffer reused_or_new(int64_t bytes) {
    if (Result* const kept = is_worth_keeping(bytes) ? spare.exchange(nullptr) : nullptr) {
      Buffer memory = std::move(kept->memory);
      if (memory.size() == bytes) return memory;
    }
    Buffer memory(bytes);
    if (bytes >= kBytesWorthHugePages) memory.prefer_huge_pages();
    return memory;
  }

  static inline std::atomic<Result*> spare;
  Buffer memory;
};

}  // namespace

TensorLibrary::TensorLibrary(nb::handle exchange_capsule, nb::callable to_dlpack,
                             nb::callable from_dlpack, nb::callable get_num_threads)
    : to_dlpack(std::move(to_dlpack)),
      from_dlpack(std::move(from_dlpack)),
      get_num_threads(std::move(get_num_threads)) {
  using exchange::Table;
  if (!PyCapsule_IsValid(exchange_capsule.ptr(), Table::kCapsuleName)) return;
  table = static_cast<Table*>(PyCapsule_GetPointer(exchange_capsule.ptr(), Table::kCapsuleName));
  while (table != nullptr && table->version.major != exchange::Version().major)
    table = table->older;
  if (table != nullptr && table->describe == nullptr) table = nullptr;
}

void TensorArrays::PartOfPool::parallel_for(int count, Job job, void* argument) {
  cpu::pool().parallel_for(count, job, argument);
}

// PyTorch's count is each thread's own, and is 1 in a DataLoader's worker.
Executor* TensorArrays::executor(bool is_tiny) {
  if (is_tiny) return &cpu::calling_thread();
  if (cpu::is_pool_size_chosen()) return nullptr;
  const nb::object count =
      checked(enter_python(PyObject_CallNoArgs, library_.get_num_threads.ptr()));
  part_of_pool_.threads = std::min(nb::cast<int>(count), cpu::pool_size());
  return &part_of_pool_;
}

nb::dlpack::dltensor TensorArrays::describe(nb::handle tensor) {
  if (library_.table == nullptr) {
    const nb::object capsule = call(library_.to_dlpack, tensor);
    return description_of(held_.emplace_back(nb::cast<nb::ndarray<>>(capsule, /*convert=*/false)));
  }
  nb::dlpack::dltensor description;
  if (library_.table->describe(tensor.ptr(), &description) != 0) throw nb::python_error();
  return description;
}

nb::dlpack::dltensor TensorArrays::borrow(Argument argument, nb::handle array) {
  std::string cause;
  try {
    const nb::dlpack::dltensor tensor = describe(array);
    const bool has_memory =
        tensor.data != nullptr || std::count(tensor.shape, tensor.shape + tensor.ndim, 0) > 0;
    if (tensor.device.device_type == nb::device::cpu::value && has_memory) return tensor;
    cause = "it has no memory on the host";
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) throw;
    cause = str_of(error.value());
    cause.resize(std::min(cause.size(), cause.find('\n')));  // a backtrace may follow
  }
  fail<UnreadableError>(argument.operation, ": ", argument.name, " cannot be read (", cause,
                        "); expected a dense tensor of numbers");
}

nb::object TensorArrays::allocate(const Dims& shape, const Dims& order, nb::dlpack::dtype element,
                                  std::optional<DType> /*dtype*/) {
  Dims strides = dense_strides(shape, layout_ == Layout::kContiguous ? Dims() : order, 1);
  if (layout_ == Layout::kRowsAsInput && order.size() > 1) {
    if (strides.back() == 1) {
      strides = dense_strides(shape, {}, 1);
    } else {
      turned_rank_ = shape.size();
    }
  }
  Result* const result = Result::make(shape, strides, element);
  if (library_.table != nullptr) {
    void* tensor = nullptr;
    enter_python(library_.table->adopt, result, &tensor);
    return checked(tensor);
  }
  const nb::capsule owner(result,
                          [](void* held) noexcept { Result::drop(static_cast<Result*>(held)); });
  const std::vector<size_t> extents(shape.begin(), shape.end());
  const nb::dlpack::dltensor& made = result->description;
  return call(library_.from_dlpack, nb::ndarray<>(made.data, extents.size(), extents.data(), owner,
                                                  made.strides, element, nb::device::cpu::value));
}

nb::class_<TensorLibrary> bind_tensor_arrays(nb::module_& module) {
  const nb::exception<UnreadableError> bound(module, "UnreadableError", PyExc_TypeError);
  return nb::class_<TensorLibrary>(module, "TensorKernels")
      .def(nb::init<nb::handle, nb::callable, nb::callable, nb::callable>(), nb::arg().none(),
           nb::arg(), nb::arg(), nb::arg());
}

}  // namespace axfold::python
