// Streams, events, launches and captures. Streams never wait for each other unless told to.
#include <set>
#include <utility>

#include "machine.h"

struct CUevent_st {
  int device;
  CUstream_st* stream = nullptr;
  int64_t mark = 0;  // how much had been queued there
};

namespace emulation {
namespace {

// Never destroyed, since memory may be freed while the process ends.
Stream* const default_streams = new Stream[kDevices]{{0}, {1}, {2}};
std::set<Stream*>& created_streams = *new std::set<Stream*>;
int captures = 0;

int64_t mark_of(const Stream& stream) { return stream.done + std::ssize(stream.work); }

void run_until(Stream& stream, int64_t mark) {
  if (stream.done >= mark) return;
  const Reach own_memory(1U << stream.device);
  while (stream.done < mark) {
    const Work work = std::move(stream.work.front());
    stream.work.pop_front();
    work();
    ++stream.done;
  }
}

}  // namespace

Stream& stream_of(cudaStream_t handle, int device) {
  if (handle == nullptr || handle == cudaStreamLegacy) return default_streams[device];
  if (!created_streams.contains(handle)) fault("a stream is used that was never created");
  if (handle->is_destroyed) fault("a stream is used after it was destroyed");
  return *handle;
}

Stream& stream_here(cudaStream_t handle) {
  Stream& stream = stream_of(handle, current_device());
  if (stream.device != current_device()) fault("a stream is used on another device than its own");
  return stream;
}

Stream& new_stream(int device) { return **created_streams.insert(new Stream{device}).first; }

void enqueue(Stream& stream, Work work) {
  stream.captured ? stream.captured->push_back(std::move(work))
                  : stream.work.push_back(std::move(work));
}

void finish(Stream& stream) { run_until(stream, mark_of(stream)); }

void begin_capture(Stream& stream) {
  stream.captured.emplace();
  ++captures;
}

Work end_capture(Stream& stream) {
  if (!stream.captured) fault("a capture is ended that had not begun");
  std::vector<Work> graph = std::move(*stream.captured);
  stream.captured.reset();
  --captures;
  return [graph = std::move(graph)] {
    for (const Work& work : graph) work();
  };
}

bool is_any_capturing() { return captures > 0; }

void enqueue(cudaStream_t stream, Work work) {
  const auto lock = lock_machine();
  enqueue(stream_here(stream), std::move(work));
}

Work capture(cudaStream_t stream, const Work& queue) {
  const auto lock = lock_machine();
  Stream& captured = stream_here(stream);
  begin_capture(captured);
  try {
    queue();
  } catch (...) {
    end_capture(captured);
    throw;
  }
  return end_capture(captured);
}

cudaError_t launch(const cudaLaunchConfig_t& config, Work thread) {
  if (const cudaError_t status = start_context()) return status;
  const dim3 grid = config.gridDim;
  const dim3 block = config.blockDim;
  if (grid.x == 0 || grid.y * grid.z * block.y * block.z != 1 || block.x == 0 || block.x > 1024 ||
      block.x % 32 != 0 || config.dynamicSmemBytes > 48 << 10) {
    return failure(cudaErrorInvalidConfiguration);
  }
  const auto lock = lock_machine();
  ++counters().launches;
  enqueue(config.stream, [config, thread = std::move(thread)] { run_grid(config, thread); });
  return cudaSuccess;
}

}  // namespace emulation

using namespace emulation;  // NOLINT(google-build-using-namespace): these are its interface

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  if (const cudaError_t status = start_context()) return status;
  const auto lock = lock_machine();
  *stream = &new_stream(current_device());
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const auto lock = lock_machine();
  stream_of(stream, current_device()).is_destroyed = true;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (const cudaError_t status = start_context()) return status;
  const auto lock = lock_machine();
  Stream& awaited = stream_here(stream);
  if (awaited.captured) return failure(cudaErrorStreamCaptureUnsupported);
  ++counters().synchronizations;
  finish(awaited);
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  if (const cudaError_t started = start_context()) return started;
  const auto lock = lock_machine();
  *status =
      stream_here(stream).captured ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) { return start_context(); }

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  if (const cudaError_t status = start_context()) return status;
  const auto lock = lock_machine();
  enqueue(stream, [awaited = *event] {
    if (awaited.stream != nullptr) run_until(*awaited.stream, awaited.mark);
  });
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  if (const cudaError_t status = start_context()) return status;
  *event = new CUevent_st{current_device()};
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const auto lock = lock_machine();
  Stream& marked = stream_here(stream);
  if (marked.device != event->device) fault("an event is recorded on another device than its own");
  *event = {marked.device, &marked, mark_of(marked)};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}
