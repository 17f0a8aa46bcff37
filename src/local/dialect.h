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

std::string DuckName(std::string_view name);
std::string DuckString(std::string_view text);

// "dataset"."table", in the file's own catalog.
std::string DuckTable(const TableRef& ref);

std::string DuckType(const Field& field);

// A scalar of the field's type, from the text of values/format.h or values/batch.h.
std::string DuckLiteral(const Field& field, std::string_view value);

}  // namespace bqhaul
