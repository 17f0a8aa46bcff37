// The two bounds in the text of a RANGE (see batch.h).
#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace bqhaul {

inline constexpr std::string_view kUnbounded = "UNBOUNDED";

// The start and the end. An open one is empty.
inline std::array<std::optional<std::string_view>, 2> SplitRange(std::string_view text) {
  const auto bound = [](std::string_view spelt) {
    return spelt == kUnbounded ? std::nullopt : std::optional(spelt);
  };
  const std::size_t comma = text.find(',');
  return {bound(text.substr(1, comma - 1)), bound(text.substr(comma + 2, text.size() - comma - 3))};
}

}  // namespace bqhaul
