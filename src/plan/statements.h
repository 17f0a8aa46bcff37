// The statements of a load, in GoogleSQL.
#pragma once

#include <span>
#include <string>

#include "warehouse/merge.h"

namespace bqhaul {

// `table` is its target. An INSERT if it only inserts, since those never conflict. Throws kUsage if
// it is longer than BigQuery takes.
std::string MergeSql(const Merge& merge, const Table& table);

// The next two ask about rows that BigQuery staged itself. Their answers are STRING, and give
// words, as values/batch.h has them, in decimal.

// One row: the rows that repeat a key; then for each key its NULLs, its NaNs, and its least and
// greatest values if it gets bounds.
std::string KeySurveySql(const Merge& merge, const Table& table, std::span<const TableRef> sources);

// A row for each partition: one value in it, and its number of rows.
std::string PartitionSurveySql(const Table& table, std::span<const TableRef> sources);

}  // namespace bqhaul
