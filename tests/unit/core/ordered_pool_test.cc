#include "core/ordered_pool.h"

#include <gtest/gtest.h>

#include <atomic>
#include <numeric>
#include <stdexcept>
#include <vector>

namespace bqhaul {
namespace {

TEST(OrderedPool, DeliversInOrderWithFewTasksWaiting) {
  std::vector<int> delivered;
  std::atomic<int> delivered_count = 0;
  int taken = 0;
  RunInOrder(4, [&](int) -> Task {
    if (taken == 500) return {};
    EXPECT_LE(taken - delivered_count, 8);
    return [&, number = taken++]() -> Delivery {
      return [&, number] {
        delivered.push_back(number);
        ++delivered_count;
      };
    };
  });
  std::vector<int> wanted(500);
  std::iota(wanted.begin(), wanted.end(), 0);
  EXPECT_EQ(delivered, wanted);
}

TEST(OrderedPool, ThrowsTheEarliestFailure) {
  int taken = 0;
  int delivered = 0;
  const TaskSource next = [&](int) -> Task {
    return [&, number = taken++]() -> Delivery {
      if (number >= 20) throw std::runtime_error(std::to_string(number));
      return [&] { ++delivered; };
    };
  };
  try {
    RunInOrder(4, next);
    FAIL();
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "20");
  }
  EXPECT_EQ(delivered, 20);
}

}  // namespace
}  // namespace bqhaul
