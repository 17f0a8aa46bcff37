// Finds a byte among 64 at once, with the vector instructions that every x86-64 or Arm64 has.
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <emmintrin.h>
#else
#include <arm_neon.h>
#endif

namespace bqhaul {

inline constexpr std::size_t kBlockBytes = 64;

// Find gives a mask in which bit i stands for byte i.
class ByteBlock {
 public:
#ifdef __x86_64__
  explicit ByteBlock(const char* at) { std::memcpy(parts_, at, kBlockBytes); }

  std::uint64_t Find(char c) const {
    std::uint64_t mask = 0;
    for (int i = 0; i < 4; ++i) {
      const int found = _mm_movemask_epi8(_mm_cmpeq_epi8(parts_[i], _mm_set1_epi8(c)));
      mask |= static_cast<std::uint64_t>(found) << 16 * i;
    }
    return mask;
  }

 private:
  __m128i parts_[4];
#else
  explicit ByteBlock(const char* at) { std::memcpy(parts_, at, kBlockBytes); }

  std::uint64_t Find(char c) const {
    const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    const auto found = [&](int i) { return vandq_u8(vceqq_u8(parts_[i], vdupq_n_u8(c)), weights); };
    const uint8x16_t sums = vpaddq_u8(vpaddq_u8(found(0), found(1)), vpaddq_u8(found(2), found(3)));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
  }

 private:
  uint8x16_t parts_[4];
#endif
};

// Inline, where std::popcount would call a library function on the oldest x86-64.
constexpr int CountBits(std::uint64_t mask) {
  mask -= mask >> 1 & 0x5555'5555'5555'5555;
  mask = (mask & 0x3333'3333'3333'3333) + (mask >> 2 & 0x3333'3333'3333'3333);
  return static_cast<int>(((mask + (mask >> 4)) & 0x0f0f'0f0f'0f0f'0f0f) * 0x0101'0101'0101'0101 >>
                          56);
}

// Bit i is set if an odd number of the bits from 0 to i are.
constexpr std::uint64_t PrefixParity(std::uint64_t mask) {
  for (int shift = 1; shift < 64; shift *= 2) mask ^= mask << shift;
  return mask;
}

}  // namespace bqhaul
