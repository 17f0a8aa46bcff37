#include "core/resources.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "core/digest.h"

namespace bqhaul {
namespace {

TEST(Resources, TheTightestControlGroupAboveTheProcessCounts) {
  const std::filesystem::path root = testing::TempDir() + RandomHex();
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  write("proc/self/cgroup", "0::/pod/job\n");
  write("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
  write("sys/fs/cgroup/pod/memory.max", "300000000\n");
  write("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/pod/job/memory.max", "900000000\n");
  const ResourceLimits limits = MachineLimits(root);
  std::filesystem::remove_all(root);
  EXPECT_EQ(limits.threads, 1);
  EXPECT_EQ(limits.memory, 300'000'000);
}

TEST(Resources, ChunksShrinkBeforeThreadsAreDropped) {
  const Resources roomy = ChooseResources({}, {.threads = 8});
  const Resources tight = ChooseResources({.memory = 200 << 20}, {.threads = 8});
  EXPECT_EQ(tight.threads, roomy.threads);
  EXPECT_LT(tight.chunk_bytes, roomy.chunk_bytes);
  EXPECT_EQ(ChooseResources({}, {.threads = 8, .memory = 100 << 20}).threads, 1);
}

}  // namespace
}  // namespace bqhaul
