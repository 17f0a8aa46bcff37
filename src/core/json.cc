#include "core/json.h"

#include <nlohmann/json.hpp>

namespace bqhaul {

std::string Dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace bqhaul
