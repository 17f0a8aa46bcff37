// A job as the body of jobs.insert.
#pragma once

#include <string>

#include "warehouse/job.h"

namespace bqhaul {

// `project` runs it.
std::string JobRequest(const Job& job, const std::string& project);

}  // namespace bqhaul
