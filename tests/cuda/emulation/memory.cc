// Device memory. ASan guards it from all but the work of its own device: no peer has access.
#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <utility>

#include "machine.h"

struct CUmemPoolHandle_st {
  int device;
};

namespace emulation {
namespace {

constexpr size_t kMostGarbageBytes = 16 << 20;  // the rest costs nothing until it is touched

struct Region {
  size_t bytes;
  int device;
  bool is_pooled = false;
  bool is_in_graph = false;  // and so unknown to cudaPointerGetAttributes
};

// Never destroyed, since memory may be freed while the process ends.
auto& allocations = *new std::map<const std::byte*, Region>;
auto& loans = *new std::multimap<const std::byte*, Region>;
auto& awaiting_reads = *new std::multiset<const void*>;
CUmemPoolHandle_st pools[kDevices] = {{0}, {1}, {2}};
unsigned reached_bits = 0;

const std::byte* address_of(const void* data) { return static_cast<const std::byte*>(data); }

unsigned bit_of(const Region* region) { return region == nullptr ? 0 : 1U << region->device; }

void guard(const std::byte* data, const Region& region) {
  if ((reached_bits & bit_of(&region)) != 0) {
    ASAN_UNPOISON_MEMORY_REGION(data, region.bytes);
  } else {
    ASAN_POISON_MEMORY_REGION(data, region.bytes);
  }
}

unsigned exchange_reach(unsigned bits) {
  const unsigned before = std::exchange(reached_bits, bits);
  if (before == bits) return before;
  for (const auto& [data, region] : allocations) {
    if (((before ^ bits) & bit_of(&region)) != 0) guard(data, region);
  }
  return before;
}

// Null for the host's.
const Region* region_around(const void* data) {
  const std::byte* const address = address_of(data);
  if (auto after = allocations.upper_bound(address); after != allocations.begin()) {
    const auto& [start, region] = *--after;
    if (address < start + region.bytes) return &region;
  }
  for (const auto& [start, region] : loans) {
    if (address >= start && address < start + region.bytes) return &region;
  }
  return nullptr;
}

void free_now(void* data) {
  const auto found = allocations.find(address_of(data));
  if (found == allocations.end()) fault("memory is freed that was not allocated");
  counters().bytes_in_use -= found->second.bytes;
  allocations.erase(found);
  std::free(data);
}

}  // namespace

Reach::Reach(unsigned device_bits) : outer_bits_(exchange_reach(device_bits)) {}
Reach::~Reach() { exchange_reach(outer_bits_); }

void* allocate(size_t bytes, int device) {
  void* data = nullptr;
  if (bytes > kMemoryBytes - counters().bytes_in_use || posix_memalign(&data, 256, bytes) != 0) {
    return nullptr;
  }
  std::memset(data, 0xa5, std::min(bytes, kMostGarbageBytes));
  guard(address_of(data), allocations[address_of(data)] = {bytes, device});
  counters().bytes_in_use += bytes;
  return data;
}

void free_in_order(void* data, Stream& stream) {
  if (awaiting_reads.contains(data)) fault("memory is freed that another stream has yet to read");
  if (!stream.captured) enqueue(stream, [data] { free_now(data); });  // else the graph keeps it
}

void copy_in_order(void* to, const void* from, size_t bytes, Stream& stream) {
  const unsigned ends = bit_of(region_around(to)) | bit_of(region_around(from));
  enqueue(stream, [=] {
    const Reach both(reached_bits | ends);
    std::memcpy(to, from, bytes);
  });
}

void read_in_order(const void* data, Stream& stream) {
  enqueue(stream, [read = awaiting_reads.insert(data)] { awaiting_reads.erase(read); });
}

void begin_loan(const void* data, size_t bytes, int device) {
  loans.insert({address_of(data), {bytes, device}});
}

void end_loan(const void* data, size_t bytes) {
  const auto [first, last] = loans.equal_range(address_of(data));
  loans.erase(std::find_if(first, last, [&](auto& loan) { return loan.second.bytes == bytes; }));
}

}  // namespace emulation

using namespace emulation;  // NOLINT(google-build-using-namespace): these are its interface

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  if (attribute != cudaDevAttrMemoryPoolsSupported) return failure(cudaErrorInvalidValue);
  *value = device == kDeviceWithoutPools ? 0 : 1;
  return start_driver();
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  if (properties->location.id == kDeviceWithoutPools) return failure(cudaErrorNotSupported);
  *pool = &pools[properties->location.id];
  return start_context();
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return cudaSuccess; }

cudaError_t cudaMallocFromPoolAsync(void** data, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  if (const cudaError_t status = start_context()) return status;
  const auto lock = lock_machine();
  const bool is_in_graph = stream_here(stream).captured.has_value();
  *data = allocate(bytes, pool->device);
  if (*data == nullptr) return failure(cudaErrorMemoryAllocation);
  allocations[address_of(*data)] = {bytes, pool->device, true, is_in_graph};
  ++counters().allocations;
  counters().allocation_nodes += is_in_graph ? 1 : 0;
  return cudaSuccess;
}

cudaError_t cudaFreeAsync(void* data, cudaStream_t stream) {
  if (const cudaError_t status = start_context()) return status;
  if (current_device() == kDeviceWithoutPools) return failure(cudaErrorNotSupported);
  const auto lock = lock_machine();
  free_in_order(data, stream_here(stream));
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** data, size_t bytes) {
  if (const cudaError_t status = start_context()) return status;
  const auto lock = lock_machine();
  if (is_any_capturing()) fault("cudaMalloc spoils a capture");
  *data = allocate(bytes, current_device());
  if (*data == nullptr) return failure(cudaErrorMemoryAllocation);
  ++counters().allocations;
  return cudaSuccess;
}

// CUDA says only that it may wait for queued work.
cudaError_t cudaFree(void* data) {
  if (const cudaError_t status = start_context()) return status;
  const auto lock = lock_machine();
  free_now(data);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* data, int value, size_t bytes, cudaStream_t stream) {
  if (const cudaError_t status = start_context()) return status;
  const auto lock = lock_machine();
  ++counters().memsets;
  enqueue(stream, [=] { std::memset(data, value, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
  if (const cudaError_t status = start_context()) return status;
  const auto lock = lock_machine();
  for (const Region* end : {region_around(to), region_around(from)}) {
    if (end != nullptr && end->is_pooled && end->device != current_device()) {
      return failure(cudaErrorInvalidValue);
    }
  }
  copy_in_order(to, from, bytes, stream_here(stream));
  return cudaSuccess;
}

cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                                size_t bytes, cudaStream_t stream) {
  if (const cudaError_t status = start_context()) return status;
  const auto lock = lock_machine();
  if (bit_of(region_around(to)) != 1U << to_device ||
      bit_of(region_around(from)) != 1U << from_device) {
    return failure(cudaErrorInvalidValue);
  }
  copy_in_order(to, from, bytes, stream_here(stream));
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* found, const void* data) {
  if (const cudaError_t status = start_context()) return status;
  const auto lock = lock_machine();
  const Region* const region = region_around(data);
  *found = {cudaMemoryTypeUnregistered, -2};
  if (region != nullptr && !region->is_in_graph) *found = {cudaMemoryTypeDevice, region->device};
  return cudaSuccess;
}
