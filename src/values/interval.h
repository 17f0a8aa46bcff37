// INTERVAL values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace bqhaul {

// The three parts never carry into one another.
struct Interval {
  std::int64_t months = 0;
  std::int64_t days = 0;
  std::int64_t micros = 0;

  bool operator==(const Interval&) const = default;
};

// BigQuery's "Y-M D H:M:S[.F]" or an ISO 8601 duration. Empty if malformed or out of range.
std::optional<Interval> ParseInterval(std::string_view text);

std::string FormatInterval(const Interval& interval);     // "1-2 3 4:5:6.789"
std::string FormatIsoInterval(const Interval& interval);  // "P1Y2M3DT4H5M6.789S"

}  // namespace bqhaul
