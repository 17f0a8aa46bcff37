// Members of Google's JSON resources, where one that is absent, null or empty means the same.
// Each throws Json::exception for a member of another type.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "core/json.h"

namespace bqhaul {

// Null if it is absent, or if `object` is no object.
inline const Json& Member(const Json& object, const char* name) {
  static const Json absent;
  const auto found = object.find(name);
  return found == object.end() ? absent : *found;
}

inline std::string TextMember(const Json& object, const char* name) {
  const Json& value = Member(object, name);
  return value.is_null() ? "" : value.get<std::string>();
}

inline std::vector<std::string> TextsMember(const Json& object, const char* name) {
  const Json& value = Member(object, name);
  return value.is_null() ? std::vector<std::string>() : value.get<std::vector<std::string>>();
}

// The API writes 64-bit integers as strings, and people write them as numbers.
inline std::int64_t AsInteger(const Json& value) {
  return (value.is_string() ? Json::parse(value.get<std::string>()) : value).get<std::int64_t>();
}

inline std::optional<std::int64_t> IntegerMember(const Json& object, const char* name) {
  const Json& value = Member(object, name);
  return value.is_null() ? std::nullopt : std::optional(AsInteger(value));
}

}  // namespace bqhaul
