// The values of a batch as JSON text.
#pragma once

#include <string>
#include <vector>

#include "core/buffer.h"
#include "core/schema.h"
#include "values/batch.h"

namespace bqhaul {

enum class JsonStyle {
  kRead,  // As `read` prints them.
  kLoad,  // As BigQuery's load jobs take them.
};

// Writes the values of one field. It may be shared between threads.
class JsonWriter {
 public:
  JsonWriter(const Field& field, JsonStyle style);
  // For whole rows, as objects.
  JsonWriter(const Schema& schema, JsonStyle style);

  // One row of the field's column: an array, if the field is REPEATED.
  void Write(const Column& column, std::size_t row, Bytes& out) const;
  // One row of the schema's columns, or of the record's children.
  void WriteObject(const std::vector<Column>& columns, std::size_t row, Bytes& out) const;

 private:
  void WriteSlot(const Column& column, std::size_t slot, Bytes& out) const;

  JsonStyle style_;
  Type type_ = Type::kRecord;
  bool repeated_ = false;
  std::string key_;  // With its quotes and colon.
  std::vector<JsonWriter> members_;
};

// Scalars that are not NULL, as `read` prints them.
void AppendJsonWord(Type type, std::int64_t word, Bytes& out);
void AppendJsonText(Type type, std::string_view text, Bytes& out);

}  // namespace bqhaul
