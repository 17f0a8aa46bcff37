// The JSON value used for resources and reports. Headers include this file; sources that look
// inside a value also include <nlohmann/json.hpp>, which is slow to compile.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace bqhaul {

using Json = nlohmann::ordered_json;

// Never throws: bytes that are not UTF-8 become U+FFFD. A negative `indent` gives one line.
std::string Dump(const Json& json, int indent = -1);

}  // namespace bqhaul
