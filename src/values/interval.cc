#include "values/interval.h"

#include <fmt/format.h>

#include <cstdlib>

#include "core/text.h"
#include "values/calendar.h"

namespace bqhaul {
namespace {

constexpr std::int64_t kMicrosPerMinute = 60 * kMicrosPerSecond;
constexpr std::int64_t kMicrosPerHour = 60 * kMicrosPerMinute;

// Takes the pieces of an interval off the front of a text. Any failure is remembered.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  bool ok() const { return ok_; }
  bool AtEnd() const { return text_.empty(); }
  void Require(bool condition) { ok_ = ok_ && condition; }

  bool Take(char c) {
    if (!text_.starts_with(c)) return false;
    text_.remove_prefix(1);
    return true;
  }

  int Sign() {
    if (Take('-')) return -1;
    Take('+');
    return 1;
  }

  std::int64_t Number(std::int64_t below = 1'000'000'000'000) {
    Require(!text_.empty() && IsDigit(text_.front()));
    std::int64_t number = 0;
    for (; ok_ && !text_.empty() && IsDigit(text_.front()); text_.remove_prefix(1)) {
      number = number * 10 + (text_.front() - '0');
      Require(number < below);
    }
    return ok_ ? number : 0;
  }

  std::int64_t FractionMicros() {
    if (!Take('.')) return 0;
    std::int64_t micros = 0;
    for (std::int64_t unit = kMicrosPerSecond / 10; !text_.empty() && IsDigit(text_.front());
         unit /= 10, text_.remove_prefix(1)) {
      Require(unit > 0 || text_.front() == '0');
      micros += unit * (text_.front() - '0');
    }
    return micros;
  }

  // An ISO component such as "-3D", times `unit`; zero if another comes next.
  std::int64_t Component(char letter, std::int64_t unit) {
    Scanner ahead = *this;
    const int sign = ahead.Sign();
    const std::int64_t number = ahead.Number(900'000'000'000'000'000 / unit);
    const std::int64_t fraction = unit == kMicrosPerSecond ? ahead.FractionMicros() : 0;
    if (!ahead.ok() || !ahead.Take(letter)) return 0;
    *this = ahead;
    return sign * (number * unit + fraction);
  }

 private:
  std::string_view text_;
  bool ok_ = true;
};

Interval ScanIso(Scanner& in) {
  Interval interval;
  in.Require(!in.AtEnd());
  interval.months = in.Component('Y', 12);
  interval.months += in.Component('M', 1);
  interval.days = in.Component('W', 7);
  interval.days += in.Component('D', 1);
  if (!in.Take('T')) return interval;
  interval.micros = in.Component('H', kMicrosPerHour);
  interval.micros += in.Component('M', kMicrosPerMinute);
  interval.micros += in.Component('S', kMicrosPerSecond);
  return interval;
}

Interval ScanCanonical(Scanner& in) {
  Interval interval;
  int sign = in.Sign();
  interval.months = in.Number() * 12;
  in.Require(in.Take('-'));
  interval.months = sign * (interval.months + in.Number(12));
  in.Require(in.Take(' '));
  sign = in.Sign();
  interval.days = sign * in.Number();
  in.Require(in.Take(' '));
  sign = in.Sign();
  interval.micros = in.Number(1'000'000'000) * kMicrosPerHour;
  in.Require(in.Take(':'));
  interval.micros += in.Number(60) * kMicrosPerMinute;
  in.Require(in.Take(':'));
  interval.micros += in.Number(60) * kMicrosPerSecond;
  interval.micros = sign * (interval.micros + in.FractionMicros());
  return interval;
}

// The seconds within the minute of a positive duration, with no needless zeros.
std::string Seconds(std::int64_t micros) {
  std::string text =
      fmt::format("{}.{:06}", micros / kMicrosPerSecond % 60, micros % kMicrosPerSecond);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace

std::optional<Interval> ParseInterval(std::string_view text) {
  Scanner in(Trim(text));
  const Interval interval = in.Take('P') ? ScanIso(in) : ScanCanonical(in);
  const bool in_range = std::abs(interval.months) <= 120'000 &&
                        std::abs(interval.days) <= 3'660'000 &&
                        std::abs(interval.micros) <= 87'840'000 * kMicrosPerHour;
  if (!in.ok() || !in.AtEnd() || !in_range) return std::nullopt;
  return interval;
}

std::string FormatInterval(const Interval& interval) {
  const std::int64_t months = std::abs(interval.months);
  const std::int64_t micros = std::abs(interval.micros);
  return fmt::format("{}{}-{} {} {}{}:{}:{}", interval.months < 0 ? "-" : "", months / 12,
                     months % 12, interval.days, interval.micros < 0 ? "-" : "",
                     micros / kMicrosPerHour, micros / kMicrosPerMinute % 60, Seconds(micros));
}

std::string FormatIsoInterval(const Interval& interval) {
  const bool negative_seconds = interval.micros % kMicrosPerMinute < 0;
  return fmt::format("P{}Y{}M{}DT{}H{}M{}{}S", interval.months / 12, interval.months % 12,
                     interval.days, interval.micros / kMicrosPerHour,
                     interval.micros / kMicrosPerMinute % 60, negative_seconds ? "-" : "",
                     Seconds(std::abs(interval.micros)));
}

}  // namespace bqhaul
