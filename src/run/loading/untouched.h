// Staging for files that BigQuery reads itself.
#pragma once

#include "run/loading/attempt.h"
#include "run/report.h"
#include "run/road.h"

namespace bqhaul {

// Empty in a dry run whose columns only BigQuery could tell.
std::optional<Cargo> StageUntouched(const Attempt& attempt, const UntouchedInput& input,
                                    LoadReport& report);

}  // namespace bqhaul
