// The workers of one call, their memory, and how they share its bands.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "cpu/select_kernels.h"
#include "cpu/tasks.h"
#include "plan/select_plan.h"

namespace axfold::cpu {

// Hands out uninitialized arrays, each with kKeySlackBytes after it. With no memory, it measures.
class Arena {
 public:
  explicit Arena(std::byte* memory = nullptr) : memory_(memory) {}

  template <class T>
  T* take(int64_t count) {
    const int64_t start = used_;
    used_ += round_up(count * int64_t{sizeof(T)} + kKeySlackBytes, kCacheLine);
    return memory_ != nullptr ? reinterpret_cast<T*>(memory_ + start) : nullptr;
  }
  int64_t used() const { return used_; }

 private:
  std::byte* memory_;
  int64_t used_ = 0;
};

// The workers that take a band: one, or all.
struct Team {
  const Context& context;
  int first;
  int size;

  // Calls body(worker, task). The workers are the team's first, and no more than the tasks.
  void for_each(int64_t tasks, const auto& body) const {
    for_each_task(context, size, tasks,
                  [&](int member, int64_t task) { body(first + member, task); });
  }
  // The same, several neighbouring blocks to a task.
  void for_each_block(int64_t blocks, int64_t bytes_each, const auto& body) const {
    cpu::for_each_block(context, size, blocks, bytes_each,
                        [&](int member, int64_t block) { body(first + member, block); });
  }
};

// What each worker holds. All is allocated here, since a task may not throw.
template <class Worker>
class Crew {
 public:
  // Calls make(an arena, a worker) to measure, and again to allocate. There are as many as the
  // plan has, if the budget allows.
  Crew(const SelectPlan& plan, int64_t bands, int64_t budget_bytes, const Context& context,
       const auto& make)
      : context_(context), bands_(bands), shares_bands_(plan.shares_bands) {
    const int64_t wanted = shares_bands_ ? plan.workers : std::min<int64_t>(plan.workers, bands);
    Arena measured;
    int count = 0;
    int64_t bytes = 0;
    for (; count < wanted; ++count) {
      make(measured, count);
      if (count > 0 && measured.used() > budget_bytes) break;
      bytes = measured.used();
    }
    Arena arena(scratch_.emplace(Context(), bytes).data());
    workers_.reserve(count);
    for (int worker = 0; worker < count; ++worker) workers_.push_back({make(arena, worker)});
  }

  int size() const { return static_cast<int>(workers_.size()); }
  Worker& operator[](int worker) { return workers_[worker].own; }
  Team everyone() const { return {context_, 0, size()}; }

  // Calls body(a team, a band's index).
  void for_each_band(int64_t bytes_each, const auto& body) const {
    if (shares_bands_) {
      for (int64_t band = 0; band < bands_; ++band) body(everyone(), band);
      return;
    }
    for_each_block(context_, size(), bands_, bytes_each, [&](int worker, int64_t band) {
      body(Team{context_, worker, 1}, band);
    });
  }

 private:
  struct Apart {
    Worker own;
    std::array<std::byte, kCacheLine> gap{};  // so that no two workers share a line
  };

  const Context& context_;
  int64_t bands_;
  bool shares_bands_;
  std::optional<Scratch> scratch_;
  std::vector<Apart> workers_;
};

}  // namespace axfold::cpu
