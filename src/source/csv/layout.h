// Learns from the start of a CSV file how the rest is laid out: delimiter, title and header.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/monitor.h"
#include "source/csv/scanner.h"
#include "spec/input_spec.h"

namespace bqhaul {

// What the destination lets us expect of a file's first row.
struct ExpectedColumns {
  Schema by_position;  // For a file with no header. Empty if no schema is known.
  std::function<bool(const std::string& header_name)> is_known = [](const std::string&) {
    return false;
  };
};

struct CsvLayout {
  CsvDialect dialect;
  std::vector<std::string> names;
  // The columns from here on only follow a delimiter that ends the first row; rows may lack them.
  std::size_t needed_fields = 0;
  std::size_t preamble_bytes = 0;  // Before the first row of data.
  std::int64_t preamble_lines = 0;
  std::int64_t blank_rows = 0;  // Among those lines.
};

struct CsvSample {
  const std::string& file;
  std::string_view text;  // Whole lines, with padding behind them.
  bool whole_file;
  bool tabs_expected;  // By the file's suffix.
};

// Empty if the sample holds too few records to tell.
std::optional<CsvLayout> FindLayout(const CsvSample& sample, const InputSpec& spec,
                                    const ExpectedColumns& expected, Monitor& monitor);

// The delimiter that splits most records alike, or a line end if the text has one column.
std::string DetectDelimiter(std::string_view text, CsvDialect dialect, bool tabs_expected,
                            std::int64_t skipped_rows);

}  // namespace bqhaul
