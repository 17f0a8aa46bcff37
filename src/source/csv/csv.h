// CSV and TSV files.
#pragma once

#include <memory>

#include "source/csv/layout.h"
#include "source/reader.h"
#include "source/text_buffer.h"

namespace bqhaul {

// `spec` and `monitor` must outlive its pieces.
std::unique_ptr<FileReader> OpenCsv(const std::string& name, TextBuffer text, bool tabs_expected,
                                    const InputSpec& spec, const ExpectedColumns& expected,
                                    Monitor& monitor);

}  // namespace bqhaul
