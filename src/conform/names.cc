#include "conform/names.h"

#include "core/schema.h"
#include "core/text.h"

namespace bqhaul {
namespace {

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
  if (!ReservedPrefix(clean).empty()) clean.insert(0, "c");
  return Cut(clean, kLongestColumnName);
}

std::string NumberedName(std::string_view name, int number) {
  const std::string suffix = "_" + std::to_string(number);
  return Cut(name, kLongestColumnName - suffix.size()) + suffix;
}

}  // namespace bqhaul
