// BigQuery's names, types and values in DuckDB's SQL.
//
//   BOOL, INT64, FLOAT64       BOOLEAN, BIGINT, DOUBLE
//   DATE, TIME                 the same
//   DATETIME, TIMESTAMP        TIMESTAMP, TIMESTAMPTZ
//   NUMERIC                    DECIMAL(38, 9), whatever its parameters
//   STRING, BYTES, JSON        VARCHAR, BLOB, JSON
//   INTERVAL                   INTERVAL
//   BIGNUMERIC, RANGE, GEOGRAPHY   VARCHAR, spelt as in values/batch.h
//   RECORD, REPEATED           STRUCT, a list that is never NULL
#pragma once

#include <string>
#include <string_view>

#include "core/table.h"

namespace bqhaul {

// The name under which the file is attached. No dataset can have it, so none is mistaken for it.
inline constexpr const char* kDuckCatalog = "local warehouse";

std::string DuckName(std::string_view name);
std::string DuckString(std::string_view text);

// "dataset"."table", in the file's own catalog.
std::string DuckTable(const TableRef& ref);

std::string DuckType(const Field& field);

// A scalar of the field's type, from the text of values/format.h or values/batch.h.
std::string DuckLiteral(const Field& field, std::string_view value);

// The text that DuckDB casts to such a scalar.
std::string DuckText(Type type, std::string_view value);

// An expression that sorts as the field's `value` does in BigQuery.
std::string DuckSortKey(const Field& field, const std::string& value);

// `value`, whose shape is `from`, as a value of `to`. Members are matched by name, and those that
// `from` lacks are NULL or empty. It fails on a NULL in a REQUIRED field.
std::string DuckConversion(const std::string& value, const Field& from, const Field& to);

// The field's default value. Throws kRefused for an expression that DuckDB has no twin of.
std::string DuckDefault(const Field& field);

}  // namespace bqhaul
