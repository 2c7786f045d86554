// CPU quotas, read from files like the kernel's.

#include "cpu/quota.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace axfold::cpu {
namespace {

class Quota : public testing::Test {
 protected:
  ~Quota() override { std::filesystem::remove_all(root_); }

  void write(const std::string& name, const std::string& line) const {
    const std::filesystem::path path = root_ + name;
    create_directories(path.parent_path());
    std::ofstream(path, std::ios::app) << line << '\n';
  }
  void mount(const std::string& top_and_folder, const std::string& type_and_options) const {
    write("/proc/self/mountinfo",
          "30 24 0:26 " + top_and_folder + " rw shared:4 - " + type_and_options);
  }
  void mount_v2(const std::string& group) const {
    mount("/ /cg", "cgroup2 none rw");
    write("/proc/self/cgroup", "0::" + group);
  }
  void limit_v1(const std::string& folder, const std::string& quota) const {
    write(folder + "/cpu.cfs_quota_us", quota);
    write(folder + "/cpu.cfs_period_us", "50000");
  }
  std::optional<int> cores() const { return quota_in_cores(root_); }

  const std::string root_ = testing::TempDir() + "axfold_quota_" + std::to_string(getpid());
};

TEST_F(Quota, IsAbsentWithoutALimit) {
  EXPECT_EQ(cores(), std::nullopt);
  mount_v2("/a/b");
  write("/cg/a/cpu.max", "max 100000");
  write("/cg/a/b/cpu.max", "100000 0");
  write("/cg/other/cpu.max", "100000 100000");
  EXPECT_EQ(cores(), std::nullopt);
}

TEST_F(Quota, IsRoundedUp) {
  mount_v2("/");
  write("/cg/cpu.max", "250000 100000");
  EXPECT_EQ(cores(), 3);
}

TEST_F(Quota, IsTheLeastOfTheAncestors) {
  mount_v2("/pod/box:1/task");
  write("/cg/pod/box:1/task/cpu.max", "800000 100000");
  EXPECT_EQ(cores(), 8);
  write("/cg/pod/cpu.max", "1000 100000");
  EXPECT_EQ(cores(), 1);
}

TEST_F(Quota, OfAGroupOutsideTheNamespaceIsUnknown) {
  mount_v2("/../elsewhere");
  write("/cg/cpu.max", "100000 100000");
  EXPECT_EQ(cores(), std::nullopt);
}

TEST_F(Quota, InV1ComesFromTheCpuControllerAlone) {
  mount_v2("/");
  mount("/ /set", "cgroup cgroup rw,cpuset");
  mount("/ /cpu\\040time", "cgroup cgroup rw,cpuacct,cpu");
  write("/proc/self/cgroup", "3:cpuset:/other\n2:cpuacct,cpu:/a/b");
  limit_v1("/set", "50000");
  limit_v1("/cpu time/other", "50000");
  limit_v1("/cpu time/a/b", "-1");
  EXPECT_EQ(cores(), std::nullopt);
  limit_v1("/cpu time/a", "200000");
  EXPECT_EQ(cores(), 4);
}

TEST_F(Quota, IsFoundWhereOnlyTheContainersGroupIsMounted) {
  mount("/docker/1 /wrong", "cgroup cgroup rw,cpu");
  mount("/docker/12 /cpu", "cgroup cgroup rw,cpu");
  write("/proc/self/cgroup", "2:cpu:/docker/12/job");
  limit_v1("/wrong", "50000");
  limit_v1("/cpu", "300000");
  EXPECT_EQ(cores(), 6);
  limit_v1("/cpu/job", "100000");
  EXPECT_EQ(cores(), 2);
}

}  // namespace
}  // namespace axfold::cpu
