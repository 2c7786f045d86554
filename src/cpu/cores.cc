#include "cpu/cores.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <string>
#include <vector>

namespace axfold::cpu {
namespace {

// A forked child has no OpenMP threads, and a narrow mask there may be its own choice.
const pid_t kFirstProcess = getpid();

cpu_set_t mask_of(pid_t thread) {
  cpu_set_t mask{};
  sched_getaffinity(thread, sizeof mask, &mask);
  return mask;
}

// Wheels carry runtimes of their own, renamed and out of the global scope, but all named *omp*.
std::vector<std::string> openmp_runtimes() {
  std::vector<std::string> paths;
  const auto visit = [](dl_phdr_info* library, size_t /*size*/, void* found) {
    const char* const name = std::strrchr(library->dlpi_name, '/');
    if (name != nullptr && std::strstr(name, "omp") != nullptr) {
      static_cast<std::vector<std::string>*>(found)->emplace_back(library->dlpi_name);
    }
    return 0;
  };
  dl_iterate_phdr(visit, &paths);
  return paths;
}

// They divide the mask that the process had when the runtime started, unless it binds no threads.
std::vector<cpu_set_t> places_of(const std::string& runtime) {
  const std::unique_ptr<void, int (*)(void*)> library(
      dlopen(runtime.c_str(), RTLD_LAZY | RTLD_NOLOAD), dlclose);
  if (library == nullptr) return {};
  const auto find = [&](const char* name) { return dlsym(library.get(), name); };
  const auto count = reinterpret_cast<int (*)()>(find("omp_get_num_places"));
  const auto size = reinterpret_cast<int (*)(int)>(find("omp_get_place_num_procs"));
  const auto list = reinterpret_cast<void (*)(int, int*)>(find("omp_get_place_proc_ids"));
  if (count == nullptr || size == nullptr || list == nullptr) return {};

  std::vector<cpu_set_t> places(count());
  for (int i = 0; i < std::ssize(places); ++i) {
    std::vector<int> cores(size(i));
    list(i, cores.data());
    for (const int core : cores) CPU_SET(core, &places[i]);
  }
  return places;
}

}  // namespace

cpu_set_t usable_cores() {
  const cpu_set_t main = mask_of(getpid());
  cpu_set_t cores = mask_of(0);
  CPU_OR(&cores, &cores, &main);
  if (getpid() != kFirstProcess || CPU_COUNT(&cores) >= sysconf(_SC_NPROCESSORS_ONLN)) return cores;
  for (const std::string& runtime : openmp_runtimes()) {
    const std::vector<cpu_set_t> places = places_of(runtime);
    if (places.empty() || !CPU_EQUAL(&places.front(), &main)) continue;
    for (const cpu_set_t& place : places) CPU_OR(&cores, &cores, &place);
  }
  return cores;
}

}  // namespace axfold::cpu
