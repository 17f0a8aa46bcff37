// NUMERIC and BIGNUMERIC values, between their text (see batch.h) and scaled binary integers.
#pragma once

#include <compare>
#include <span>
#include <string>
#include <string_view>

namespace bqhaul {

// Writes `decimal` times 10^scale as a little-endian two's complement integer of 16 or 32 bytes.
// The value must fit, with no more than `scale` decimals.
void DecimalToBinary(std::string_view decimal, int scale, std::span<char> out);

// The reverse, from any number of bytes. The scale may be negative.
std::string DecimalFromBinary(std::string_view little_endian, int scale);

std::strong_ordering CompareDecimals(std::string_view a, std::string_view b);

}  // namespace bqhaul
