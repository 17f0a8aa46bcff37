#include "core/monitor.h"

#include <algorithm>
#include <thread>

#include "core/error.h"

namespace bqhaul {

void Monitor::Warn(std::string warning) {
  const std::scoped_lock lock(mutex_);
  if (std::ranges::find(warnings_, warning) == warnings_.end()) {
    warnings_.push_back(std::move(warning));
  }
}

std::vector<std::string> Monitor::warnings() const {
  const std::scoped_lock lock(mutex_);
  return warnings_;
}

void Monitor::CheckStop() const {
  if (stop_) throw Error(ErrorCode::kInterrupted, "interrupted");
}

void Monitor::Sleep(std::chrono::milliseconds duration) const {
  // A signal handler cannot notify a condition variable, so this naps and looks.
  constexpr std::chrono::milliseconds kNap(20);
  CheckStop();
  for (; duration.count() > 0; duration -= kNap) {
    std::this_thread::sleep_for(std::min(duration, kNap));
    CheckStop();
  }
}

}  // namespace bqhaul
