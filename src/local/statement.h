// What we need to know of a statement that the user typed, in DuckDB's SQL.
#pragma once

#include <string>

#include "warehouse/job.h"

namespace bqhaul {

struct LocalStatement {
  std::string sql;   // With each @name and ? replaced by its parameter's value.
  std::string verb;  // The first word of the last statement, in lower case.
  bool several = false;
};

// Throws kUsage if a parameter is missing.
LocalStatement PrepareLocalStatement(const QueryJob& query);

}  // namespace bqhaul
