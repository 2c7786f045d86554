// The processor time that control groups grant this process, as a container's limit does.
#pragma once

#include <optional>
#include <string>

namespace axfold::cpu {

// In cores, rounded up: the least quota of its groups and their ancestors, in cgroup v1 and v2.
// Tests give a `root` under which to find /proc and the mounts that it names.
std::optional<int> quota_in_cores(const std::string& root = "");

}  // namespace axfold::cpu
