// Work done on several threads, with its results delivered in order.
#pragma once

#include <functional>

namespace bqhaul {

// The three steps of one task. Each returns the next.
using Delivery = std::function<void()>;              // One at a time, in the order taken.
using Task = std::function<Delivery()>;              // In parallel, on the thread that took it.
using TaskSource = std::function<Task(int worker)>;  // One at a time; empty when none is left.

// Runs tasks on `threads` workers, numbered from 0, the caller among them. At most two tasks a
// worker are taken and not yet delivered, so a slow delivery holds the source back. An exception
// from any step is thrown here once all earlier tasks are delivered; no later one is.
void RunInOrder(int threads, const TaskSource& next);

}  // namespace bqhaul
