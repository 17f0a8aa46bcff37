// A failure of Warehouse::InsertJob that leaves no doubt.
#pragma once

#include "core/error.h"

namespace bqhaul {

// The request never went out whole, or each try was refused, so this call made no job.
class JobNotStarted : public Error {
 public:
  explicit JobNotStarted(const Error& cause) : Error(cause) {}
};

}  // namespace bqhaul
