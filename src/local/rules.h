// What BigQuery refuses, so that what works on a local warehouse may be expected to work there.
#pragma once

#include <string>
#include <utility>

#include "core/error.h"
#include "core/table.h"

namespace bqhaul {

// A refusal with one of BigQuery's reasons. Any other kRefused counts as "invalid".
class Refusal : public Error {
 public:
  Refusal(std::string reason, std::string message)
      : Error(ErrorCode::kRefused, std::move(message)), reason(std::move(reason)) {}

  std::string reason;
};

// Each of these throws kRefused, or returns.

void CheckDefinition(const Table& table);

// A patch can add fields at the end and relax them, and cannot change the partitioning.
void CheckPatch(const Table& before, const Table& after);

// The two ends of a copy, or two of its sources.
void CheckSameColumns(const Table& a, const Table& b);
void CheckSameLayout(const Table& a, const Table& b);

// The schema of `table` after a load of `given`, which may add and relax fields only if `evolve`.
Schema SchemaAfterLoad(const Schema& table, const Schema& given, bool evolve);

}  // namespace bqhaul
