#include "values/format.h"

#include <absl/strings/escaping.h>

#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "values/calendar.h"

namespace bqhaul {
namespace {

char* Put(std::string_view text, char* out) { return std::ranges::copy(text, out).out; }

char* PutPair(std::int64_t number, char* out) {
  out[0] = static_cast<char>('0' + static_cast<std::uint32_t>(number) / 10);
  out[1] = static_cast<char>('0' + static_cast<std::uint32_t>(number) % 10);
  return out + 2;
}

char* PutDate(std::int64_t days, char* out) {
  const CivilDay civil = CivilFromDays(days);
  if (civil.year >= 0 && civil.year <= 9999) {
    out = PutPair(civil.year % 100, PutPair(civil.year / 100, out));
  } else {
    out = std::to_chars(out, out + 20, civil.year).ptr;
  }
  out = PutPair(civil.month, Put("-", out));
  return PutPair(civil.day, Put("-", out));
}

char* PutTime(std::int64_t micros, char* out) {
  const std::int64_t seconds = micros / kMicrosPerSecond;
  out = PutPair(seconds / 3600, out);
  out = PutPair(seconds / 60 % 60, Put(":", out));
  out = PutPair(seconds % 60, Put(":", out));
  const std::int64_t fraction = micros % kMicrosPerSecond;
  if (fraction == 0) return out;
  out = PutPair(fraction / 10'000, Put(".", out));
  return PutPair(fraction % 100, PutPair(fraction / 100 % 100, out));
}

char* PutDatetime(std::int64_t micros, char* out) {
  out = PutDate(FloorDivide(micros, kMicrosPerDay), out);
  return PutTime((micros % kMicrosPerDay + kMicrosPerDay) % kMicrosPerDay, Put("T", out));
}

char* PutDouble(double value, char* out) {
  if (std::isnan(value)) return Put("NaN", out);
  if (std::isinf(value)) return Put(value < 0 ? "-Infinity" : "Infinity", out);
  if (value == 0 && std::signbit(value)) return Put("-0.0", out);  // Readers take "-0" for 0.
  const bool modest = value == 0 || (std::abs(value) >= 1e-5 && std::abs(value) < 1e15);
  const auto style = modest ? std::chars_format::fixed : std::chars_format::scientific;
  return std::to_chars(out, out + kLongestWordText, value, style).ptr;
}

}  // namespace

char* FormatWord(Type type, std::int64_t word, char* out) {
  switch (type) {
    case Type::kBool:
      return Put(word != 0 ? "true" : "false", out);
    case Type::kFloat64:
      return PutDouble(std::bit_cast<double>(word), out);
    case Type::kDate:
      return PutDate(word, out);
    case Type::kTime:
      return PutTime(word, out);
    case Type::kDatetime:
      return PutDatetime(word, out);
    case Type::kTimestamp:
      return Put("Z", PutDatetime(word, out));
    default:
      return std::to_chars(out, out + kLongestWordText, word).ptr;
  }
}

std::string FormatWord(Type type, std::int64_t word) {
  std::array<char, kLongestWordText> text{};
  return {text.data(), FormatWord(type, word, text.data())};
}

void AppendBase64(std::string_view bytes, Bytes& out) { out.Append(absl::Base64Escape(bytes)); }

void AppendJsonString(std::string_view text, Bytes& out) {
  out.Add('"');
  const char* run = text.data();
  for (const char& c : text) {
    if (static_cast<unsigned char>(c) >= 0x20 && c != '"' && c != '\\') continue;
    out.Append(run, &c - run);
    run = &c + 1;
    constexpr std::string_view kEscaped = "\"\\\n\r\t";
    constexpr std::string_view kLetters = "\"\\nrt";
    if (const std::size_t i = kEscaped.find(c); i != std::string_view::npos) {
      out.Add('\\');
      out.Add(kLetters[i]);
    } else {
      out.Append(c < 0x10 ? "\\u000" : "\\u001");
      out.Add("0123456789abcdef"[c & 0xf]);
    }
  }
  out.Append(run, text.data() + text.size() - run);
  out.Add('"');
}

}  // namespace bqhaul
