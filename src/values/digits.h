// Eight ASCII digits at a time, in one word.
#pragma once

#include <bit>
#include <cstdint>

#include "core/buffer.h"

namespace bqhaul {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::uint64_t kEachByte = 0x0101'0101'0101'0101;

// The eight bytes from `at`, the first lowest, with each digit as its value.
inline std::uint64_t DigitValues(const char* at) {
  return Load<std::uint64_t>(at) ^ kEachByte * '0';
}

// The top bit of each byte that was not a digit.
constexpr std::uint64_t NonDigits(std::uint64_t values) {
  return (((values & kEachByte * 0x7f) + kEachByte * 0x76) | values) & kEachByte * 0x80;
}

}  // namespace bqhaul
