#include "core/ordered_pool.h"

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace bqhaul {
namespace {

class Pool {
 public:
  Pool(int threads, const TaskSource& next) : window_(2 * std::int64_t{threads}), next_(next) {}

  void Work(int worker) {
    while (true) {
      std::int64_t number = 0;
      Delivery delivery;
      try {
        const Task task = Take(worker, number);
        if (!task) return;
        delivery = task();
      } catch (...) {
        delivery = [failure = std::current_exception()] { std::rethrow_exception(failure); };
        Close();
      }
      Deliver(number, std::move(delivery));
    }
  }

  void ThrowFailure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  Task Take(int worker, std::int64_t& number) {
    const std::scoped_lock source_lock(source_mutex_);
    {
      std::unique_lock lock(mutex_);
      room_.wait(lock, [&] { return closed_ || taken_ - delivered_ < window_; });
      if (closed_) return {};
      number = taken_++;
    }
    try {
      if (Task task = next_(worker)) return task;
    } catch (...) {
      Close();  // While the source is still locked, so that nobody asks it again.
      throw;
    }
    Close();
    return {};
  }

  void Close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    room_.notify_all();
  }

  // Whoever finds the next result waiting delivers it, and any that follow.
  void Deliver(std::int64_t number, Delivery delivery) {
    std::unique_lock lock(mutex_);
    waiting_.emplace(number, std::move(delivery));
    while (!failure_) {
      auto due = waiting_.extract(delivered_);
      if (due.empty()) return;
      lock.unlock();
      std::exception_ptr failure;
      try {
        if (due.mapped()) due.mapped()();
      } catch (...) {
        failure = std::current_exception();
      }
      due = {};
      lock.lock();
      failure_ = failure;
      closed_ = closed_ || failure != nullptr;
      ++delivered_;
      room_.notify_all();
    }
  }

  const std::int64_t window_;
  const TaskSource& next_;
  std::mutex source_mutex_;

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable room_;
  std::map<std::int64_t, Delivery> waiting_;
  std::int64_t taken_ = 0;
  std::int64_t delivered_ = 0;
  bool closed_ = false;
  std::exception_ptr failure_;
};

}  // namespace

void RunInOrder(int threads, const TaskSource& next) {
  Pool pool(threads, next);
  {
    std::vector<std::jthread> others;
    for (int worker = 1; worker < threads; ++worker) {
      others.emplace_back([&pool, worker] { pool.Work(worker); });
    }
    pool.Work(0);
  }
  pool.ThrowFailure();
}

}  // namespace bqhaul
