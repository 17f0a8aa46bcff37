// "Did you mean ...?"
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace bqhaul {

// The known word that `typed` is most likely a slip for, or nothing if none is near.
std::string Nearest(std::string_view typed, std::span<const std::string> known);

// "Did you mean `prefix``nearest`?", or else `otherwise`.
std::string Suggestion(std::string_view typed, std::span<const std::string> known,
                       std::string_view prefix = {}, std::string_view otherwise = {});

}  // namespace bqhaul
