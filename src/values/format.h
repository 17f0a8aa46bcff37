// Values as text, in the one spelling that bqhaul writes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/buffer.h"
#include "core/schema.h"

namespace bqhaul {

inline constexpr std::size_t kLongestWordText = 40;

// Writes a word of `type` and returns the end: true, -7, 0.1, 1e+21, NaN, -Infinity, 2024-03-01,
// 10:00:00, 2024-03-01T10:00:00, 2024-03-01T10:00:00Z; six decimals only when they are not zero.
char* FormatWord(Type type, std::int64_t word, char* out);
std::string FormatWord(Type type, std::int64_t word);

void AppendBase64(std::string_view bytes, Bytes& out);

// `text` as a JSON string, with its quotes.
void AppendJsonString(std::string_view text, Bytes& out);

}  // namespace bqhaul
