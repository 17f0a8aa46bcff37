// An Avro schema, as a graph that the decoder walks.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "spec/input_spec.h"
#include "values/native.h"

namespace bqhaul {

// Thrown for whatever breaks Avro's specification.
struct AvroDamage {
  std::string detail;
};

struct AvroType {
  enum class Kind : std::uint8_t {
    kNull,
    kBoolean,
    kInteger,  // An int or a long.
    kFloat,
    kDouble,
    kBytes,  // A string too.
    kFixed,
    kEnum,
    kRecord,
    kArray,
    kMap,
    kUnion,
  };
  enum class Logical : std::uint8_t { kNone, kDecimal, kBigDecimal, kUuid, kDuration };

  Kind kind = Kind::kNull;
  Logical logical = Logical::kNone;
  Type type = Type::kString;       // Of a scalar.
  std::int64_t per_second = 0;     // The units of a time.
  int scale = 0;                   // Of a decimal.
  std::size_t size = 0;            // Of a fixed.
  bool recursive = false;          // A record that can hold itself. Its values are read as JSON.
  std::string name;                // Without a namespace; "long" or "array" if it has no name.
  std::vector<std::string> names;  // Of a record's fields or a union's members; an enum's symbols.
  std::vector<const AvroType*> children;
  // For each branch of a union, its place among those that are not null.
  std::vector<std::size_t> member_of_branch;
};

// The record whose fields are the columns: the root, or its one branch that is not null. Null if
// there is none.
const AvroType* RowRecord(const AvroType& root);

class AvroSchema {
 public:
  AvroSchema(std::string_view json, const InputSpec& spec);
  AvroSchema(const AvroSchema&) = delete;
  AvroSchema& operator=(const AvroSchema&) = delete;

  const AvroType& root() const { return *root_; }

  // The fields of the RowRecord, or else the one column "value".
  std::vector<NativeType> Columns() const;

 private:
  std::deque<AvroType> types_;
  const AvroType* root_;
};

}  // namespace bqhaul
