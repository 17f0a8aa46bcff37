// Schemas and types as users write them. Everything here throws kUsage on what BigQuery would not
// take.
#pragma once

#include <string>
#include <string_view>

#include "core/schema.h"

namespace bqhaul {

// A nameless column from "NUMERIC(10, 2)", "RANGE<DATE>" or "ARRAY<STRUCT<a INT64, b STRING>>".
Field ParseColumnType(std::string_view text);

// "id:INT64:REQUIRED,tags:ARRAY<STRING>,note". A column with no type is a STRING.
Schema ParseInlineSchema(std::string_view text);

// The value of --schema: an inline schema, JSON text, or the path of a JSON file. The JSON is an
// array of columns, or a TableSchema or Table resource around one.
Schema LoadSchema(const std::string& argument);

}  // namespace bqhaul
