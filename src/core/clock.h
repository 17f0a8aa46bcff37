#pragma once

#include <chrono>
#include <cstdint>

namespace bqhaul {

// Milliseconds since 1970, as BigQuery's resources count time.
inline std::int64_t NowMs() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

}  // namespace bqhaul
