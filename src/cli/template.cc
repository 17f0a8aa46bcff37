#include "cli/template.h"

#include <absl/time/clock.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/error.h"
#include "core/text.h"

namespace bqhaul::cli {
namespace {

bool IsName(std::string_view name) {
  return !name.empty() && !IsDigit(name.front()) && std::ranges::all_of(name, [](char c) {
    return IsDigit(c) || c == '_' || (AsciiLower(c) >= 'a' && AsciiLower(c) <= 'z');
  });
}

// `inside` is what stands between the braces.
std::string ValueOf(std::string_view inside) {
  const std::size_t mark = inside.find(":-");
  const std::string name(inside.substr(0, mark));
  if (!IsName(name)) {
    throw UsageError(fmt::format("{} is not the name of a variable", Quoted(name)),
                     "For a plain ${, write \\${");
  }
  const char* value = std::getenv(name.c_str());
  if (mark != std::string_view::npos && (value == nullptr || *value == '\0')) {
    return std::string(inside.substr(mark + 2));
  }
  if (value != nullptr) return value;
  throw UsageError(fmt::format("${{{}}} has no value", name),
                   fmt::format("Set it in the environment, or with --set {}=VALUE", name));
}

}  // namespace

void ExportSetValues(const Settings& command) {
  for (const auto& [name, value] : command.Pairs("set")) {
    if (!IsName(name)) {
      throw UsageError(
          fmt::format("--set takes a name of letters, digits and _, not {}", Quoted(name)));
    }
    setenv(name.c_str(), value.c_str(), 1);
  }
}

std::string Substitute(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    if (text.starts_with("\\${")) {
      result += "${";
      text.remove_prefix(3);
    } else if (text.starts_with("${")) {
      const std::size_t end = text.find('}');
      if (end == std::string_view::npos) throw UsageError("a ${ has no closing }");
      result += ValueOf(text.substr(2, end - 2));
      text.remove_prefix(end + 1);
    } else {
      result += text.front();
      text.remove_prefix(1);
    }
  }
  return result;
}

void CheckShellVariables(std::string_view command) {
  for (std::size_t at = 0; (at = command.find("${", at)) != std::string_view::npos; at += 2) {
    const std::string_view inside = command.substr(at + 2, command.find('}', at) - at - 2);
    if (IsName(inside) && (at == 0 || command[at - 1] != '\\')) ValueOf(inside);
  }
}

std::tm MomentOf(const Settings& command) {
  absl::Time moment = absl::Now();
  const auto parses_as = [&](const char* format) {
    return absl::ParseTime(format, command.Text("as-of"), &moment, nullptr);
  };
  constexpr std::array kFormats = {"%E4Y-%m-%d",
                                   "%E4Y-%m-%dT%H:%M",
                                   "%E4Y-%m-%dT%H:%M:%E*S",
                                   "%E4Y-%m-%d %H:%M:%E*S",
                                   "%E4Y-%m-%dT%H:%M:%E*S%Ez",
                                   "%E4Y-%m-%d %H:%M:%E*S%Ez"};
  if (command.Has("as-of") && !std::ranges::any_of(kFormats, parses_as)) {
    throw UsageError(fmt::format("--as-of takes 2025-03-01 or 2025-03-01T10:00:00Z, not {}",
                                 Quoted(command.Text("as-of"))));
  }
  return absl::ToTM(moment, absl::UTCTimeZone());
}

std::string FormatMoment(std::string_view pattern, const std::tm& moment) {
  constexpr std::string_view kDirectives = "YyCGgmbBdejuwaAUWVHIpMSFT%";
  std::string result;
  while (!pattern.empty()) {
    std::string_view piece = pattern.substr(0, pattern.starts_with('%') ? 2 : 1);
    if (pattern.starts_with("${")) piece = pattern.substr(0, pattern.find('}'));
    pattern.remove_prefix(piece.size());
    if (!piece.starts_with('%')) {
      result += piece;
    } else if (piece.size() == 2 && kDirectives.find(piece[1]) != std::string_view::npos) {
      std::array<char, 32> text{};
      result.append(text.data(),
                    std::strftime(text.data(), text.size(), std::string(piece).c_str(), &moment));
    } else {
      throw UsageError(fmt::format("{} is not a part of a date", Quoted(piece)),
                       "Use %Y, %m, %d, %H and the like; %% is a percent sign.");
    }
  }
  return result;
}

}  // namespace bqhaul::cli
