// Numbers, sizes and durations as users type them, and as they like to read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace bqhaul {

// Each is empty if the text is not one, or does not fit 64 bits.
std::optional<std::int64_t> ParseWholeNumber(std::string_view text);
std::optional<bool> ParseSwitch(std::string_view text);

// Bytes, from "1000", "1.5GB" (powers of 1,000), or "64MiB" and "64M" (powers of 1,024).
std::optional<std::int64_t> ParseSize(std::string_view text);

// Milliseconds, from a number and one of ms, s, m, h, d and w.
std::optional<std::int64_t> ParseDuration(std::string_view text);

// "12.3 MB"
std::string DescribeSize(std::int64_t bytes);

}  // namespace bqhaul
