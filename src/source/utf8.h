// Checking that text is UTF-8.
#pragma once

#include <string_view>

namespace bqhaul {

bool IsUtf8(std::string_view text);

}  // namespace bqhaul
