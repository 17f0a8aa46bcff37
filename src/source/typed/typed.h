// Readers of the formats that carry their own schema. Each may use `file` until it is destroyed.
#pragma once

#include <memory>

#include "source/reader.h"
#include "spec/input_spec.h"

namespace bqhaul {

// `format` is kParquet, kAvro, kOrc or kArrow.
std::unique_ptr<FileReader> OpenTyped(InputFormat format, OpenFile& file, const InputSpec& spec);

}  // namespace bqhaul
