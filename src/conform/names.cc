#include "conform/names.h"

#include <algorithm>
#include <array>

#include "core/text.h"

namespace bqhaul {
namespace {

constexpr std::size_t kLongestName = 300;

bool HasReservedPrefix(std::string_view name) {
  constexpr std::array<std::string_view, 9> kPrefixes = {
      "_table_",        "_file_",       "_partition",        "_row_timestamp",         "__root__",
      "_colidentifier", "_change_type", "_change_timestamp", "_change_sequence_number"};
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) {
    return std::ranges::equal(name.substr(0, prefix.size()), prefix, {}, AsciiLower);
  });
}

std::string Cut(std::string_view name, std::size_t characters) {
  std::string_view rest = name;
  for (; characters > 0 && !rest.empty(); --characters) TakeCharacter(rest);
  return std::string(name.substr(0, name.size() - rest.size()));
}

}  // namespace

std::string CleanName(std::string_view name, NameRule rule) {
  std::string clean;
  bool gap = false;
  while (!name.empty()) {
    const char* const start = name.data();
    const std::int32_t character = TakeCharacter(name);
    const bool kept = character == '_' || (IsLetterOrDigit(character) &&
                                           (character < 0x80 || rule != NameRule::kAscii));
    if (kept && gap && !clean.empty()) clean += '_';
    if (kept) clean.append(start, name.data());
    gap = !kept;
  }
  if (!clean.empty() && IsDigit(clean.front())) clean.insert(0, "_");
  if (HasReservedPrefix(clean)) clean.insert(0, "c");
  return Cut(clean, kLongestName);
}

std::string NumberedName(std::string_view name, int number) {
  const std::string suffix = "_" + std::to_string(number);
  return Cut(name, kLongestName - suffix.size()) + suffix;
}

}  // namespace bqhaul
