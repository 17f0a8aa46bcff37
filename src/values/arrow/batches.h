// A warehouse's Arrow batches into ours.
#pragma once

#include <functional>
#include <vector>

#include "values/arrow/types.h"
#include "values/batch.h"

namespace arrow {
class RecordBatch;
}

namespace bqhaul {

// Turns batches of one Arrow schema into batches of `schema`. It may be shared between threads.
class ArrowToBatch {
 public:
  // Columns are found by name. Throws kRefused if one is missing or holds another kind of value.
  ArrowToBatch(const arrow::Schema& from, Schema schema);

  // Fills `batch` and calls `take`, a few rows at a time. Throws kRefused for a value that
  // BigQuery's type cannot hold.
  void Convert(const arrow::RecordBatch& from, Batch& batch,
               const std::function<void()>& take) const;

 private:
  ArrowColumns columns_;
  Schema schema_;
  std::vector<std::size_t> places_;  // Of each of our columns among Arrow's.
};

}  // namespace bqhaul
