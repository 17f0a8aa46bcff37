// Days and microseconds since 1970, in the proleptic Gregorian calendar.
#pragma once

#include <cstdint>

namespace bqhaul {

inline constexpr std::int64_t kMicrosPerSecond = 1'000'000;
inline constexpr std::int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;

// BigQuery's range: the years 1 to 9999.
inline constexpr std::int64_t kFirstDay = -719'162;
inline constexpr std::int64_t kLastDay = 2'932'896;
inline constexpr std::int64_t kFirstMicro = kFirstDay * kMicrosPerDay;
inline constexpr std::int64_t kLastMicro = (kLastDay + 1) * kMicrosPerDay - 1;

struct CivilDay {
  std::int64_t year;
  int month;
  int day;
};

constexpr std::int64_t FloorDivide(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0); }

constexpr int DaysInMonth(std::int64_t year, int month) {
  if (month != 2) return 30 + ((month + (month >> 3)) & 1);
  return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) ? 29 : 28;
}

// Both count years from March, which puts the leap day last. The year is 1 or later.
constexpr std::int64_t DaysFromCivil(std::int64_t year, int month, int day) {
  const auto years = static_cast<std::uint32_t>(year - (month < 3));
  const std::uint32_t months = month < 3 ? month + 9 : month - 3;
  return std::int64_t{years} * 365 + years / 4 - years / 100 + years / 400 +
         (months * 306 + 5) / 10 + day - 719'469;
}

constexpr CivilDay CivilFromDays(std::int64_t days) {
  const std::int64_t quarters = (days + 719'468) * 4 + 3;
  const std::int64_t century = FloorDivide(quarters, 146'097);
  const auto in_century = static_cast<std::uint32_t>(quarters - century * 146'097) | 3;
  const std::uint32_t day_of_year = in_century % 1461 / 4;
  const std::uint32_t months = (day_of_year * 10 + 5) / 306;
  return {century * 100 + in_century / 1461 + (months >= 10),
          static_cast<int>(months >= 10 ? months - 9 : months + 3),
          static_cast<int>(day_of_year - (months * 306 + 5) / 10 + 1)};
}

}  // namespace bqhaul
