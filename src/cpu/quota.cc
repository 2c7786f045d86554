#include "cpu/quota.h"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <vector>

#include "plan/axis.h"

namespace axfold::cpu {
namespace {

using Strings = std::vector<std::string>;

constexpr int64_t kUnlimited = INT_MAX;

Strings split(std::istream&& stream, char separator) {
  Strings pieces;
  for (std::string piece; std::getline(stream, piece, separator);) pieces.push_back(piece);
  return pieces;
}

bool lists_cpu(const std::string& controllers) {
  return std::ranges::count(split(std::istringstream(controllers), ','), "cpu") > 0;
}

// mountinfo writes a space as \040, and a backslash as \134.
std::string unescaped(std::string path) {
  for (size_t at = 0; (at = path.find('\\', at)) < path.size() && at + 3 < path.size(); ++at) {
    const auto digit = [&](int i) { return path[at + i] - '0'; };
    path.replace(at, 4, 1, static_cast<char>(64 * digit(1) + 8 * digit(2) + digit(3)));
  }
  return path;
}

// Each line is "number:controllers:path", and that of v2 has no controllers.
std::optional<std::string> own_group(const std::string& root, bool is_v2) {
  for (const std::string& line : split(std::ifstream(root + "/proc/self/cgroup"), '\n')) {
    const size_t first = line.find(':') + 1;
    const size_t second = line.find(':', first);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first, second - first);
    if (is_v2 ? controllers.empty() : lists_cpu(controllers)) return line.substr(second + 1);
  }
  return std::nullopt;
}

// No limit is "max" in v2 and -1 in v1.
int64_t quota_of(const std::string& folder, bool is_v2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (is_v2) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : kUnlimited;
}

// A mount shows the groups from `top` down, which in a container is often the process's own.
int64_t least_quota(std::string folder, const std::string& top, const std::string& group,
                    bool is_v2) {
  const Strings hidden = split(std::istringstream(top), '/');
  const Strings path = split(std::istringstream(group), '/');
  auto [unmatched, name] = std::ranges::mismatch(hidden, path);
  if (unmatched != hidden.end() || (name != path.end() && *name == "..")) return kUnlimited;
  int64_t least = quota_of(folder, is_v2);
  for (; name != path.end(); ++name) {
    least = std::min(least, quota_of(folder += "/" + *name, is_v2));
  }
  return least;
}

}  // namespace

std::optional<int> quota_in_cores(const std::string& root) {
  int64_t least = kUnlimited;
  // Each line is "id parent device top folder ... - type source options".
  for (const std::string& line : split(std::ifstream(root + "/proc/self/mountinfo"), '\n')) {
    const Strings fields = split(std::istringstream(line), ' ');
    if (fields.size() < 10) continue;
    const std::string& type = fields[fields.size() - 3];
    const bool is_v2 = type == "cgroup2";
    if (!is_v2 && !(type == "cgroup" && lists_cpu(fields.back()))) continue;
    if (const std::optional<std::string> group = own_group(root, is_v2)) {
      const std::string folder = root + unescaped(fields[4]);
      least = std::min(least, least_quota(folder, unescaped(fields[3]), *group, is_v2));
    }
  }
  if (least == kUnlimited) return std::nullopt;
  return static_cast<int>(least);
}

}  // namespace axfold::cpu
