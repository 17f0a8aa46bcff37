// Rows as Arrow IPC, in the types of BigQuery's Storage APIs. JSON, GEOGRAPHY and INTERVAL are
// text and RANGE is a struct, each with BigQuery's mark in the field's metadata.
#pragma once

#include <memory>

#include "encode/encoder.h"

namespace bqhaul {

// A stream: the schema's message, uncompressed record batches, and the end-of-stream marker. A
// batch holds about 4 MiB at most, unless one row is larger, so each fits an AppendRows request.
std::unique_ptr<FileFormat> ArrowStreamFormat(const Schema& schema);

// The same with the magic and footer of an Arrow (Feather) file.
std::unique_ptr<FileFormat> ArrowFileFormat(const Schema& schema);

}  // namespace bqhaul
