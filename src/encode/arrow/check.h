// Arrow's failures while writing to memory, which only a lack of it can cause.
#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include "core/error.h"

namespace bqhaul {

inline void CheckEncoding(const arrow::Status& status) {
  if (!status.ok()) throw Error(ErrorCode::kInternal, "cannot write Arrow: " + status.ToString());
}

template <typename T>
T CheckEncoding(arrow::Result<T> result) {
  CheckEncoding(result.status());
  return result.MoveValueUnsafe();
}

}  // namespace bqhaul
