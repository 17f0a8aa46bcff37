// Rows as a table for people to look at.
#pragma once

#include <memory>

#include "encode/encoder.h"

namespace bqhaul {

// The first rows set the columns' widths. No value is cut, and none can drive a terminal.
std::unique_ptr<FileFormat> TableFormat(const Schema& schema);

}  // namespace bqhaul
