// The layout of DLPack's C exchange API, version 1: a table of functions through which a library's
// arrays come and go with no Python call. Each returns 0, or sets a Python exception.
#pragma once

#include <nanobind/ndarray.h>

#include <cstdint>

namespace axfold::python::exchange {

struct Version {
  uint32_t major = 1;
  uint32_t minor = 2;
};

struct OwnedArray {
  Version version = {};
  void* owner = nullptr;
  void (*release)(OwnedArray*) = nullptr;
  uint64_t flags = 0;
  nanobind::dlpack::dltensor description;
};

struct Table {
  static constexpr const char* kCapsuleName = "dlpack_exchange_api";

  Version version;
  const Table* older;
  void* allocate;
  void* share;
  int (*adopt)(OwnedArray* array, void** object);
  int (*describe)(void* object, nanobind::dlpack::dltensor* description);  // may be null
};

}  // namespace axfold::python::exchange
