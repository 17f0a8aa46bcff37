// What a run shares with whoever watches it: progress, warnings, and a request to stop.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

namespace bqhaul {

// Every member may be used from any thread. The watcher polls.
class Monitor {
 public:
  // Progress is `done` of `total`: raw input bytes for a load, rows for a read.
  std::atomic<std::int64_t> done = 0;
  std::atomic<std::int64_t> total = 0;  // Zero when unknown.
  std::atomic<std::int64_t> rows = 0;
  std::atomic<std::int64_t> bytes_sent = 0;
  std::atomic<const char*> phase = "starting";  // Always a string literal.

  // Keeps one copy of each distinct warning, in order.
  void Warn(std::string warning);
  std::vector<std::string> warnings() const;

  // Safe in a signal handler.
  void RequestStop() { stop_ = true; }
  bool stop_requested() const { return stop_; }

  // Both throw kInterrupted once a stop has been requested, Sleep within a few milliseconds.
  void CheckStop() const;
  void Sleep(std::chrono::milliseconds duration) const;

 private:
  std::atomic<bool> stop_ = false;
  mutable std::mutex mutex_;
  std::vector<std::string> warnings_;
};

}  // namespace bqhaul
