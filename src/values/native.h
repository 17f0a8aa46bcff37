// The types of a typed format as they are, and how they become BigQuery's.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/schema.h"
#include "values/raw.h"

namespace bqhaul {

// Unlike a Field, it may be a list of lists, an empty record, or nested without limit. A map is a
// list of key and value records, and a union is a record with one member set.
struct NativeType {
  enum class Kind : std::uint8_t { kScalar, kRecord, kList };

  static NativeType Scalar(Type type) { return {.type = type}; }
  static NativeType Record(std::vector<NativeType> members);
  static NativeType List(NativeType element);
  static NativeType Map(NativeType key, NativeType value);

  Kind kind = Kind::kScalar;
  Type type = Type::kRecord;  // Of a scalar.
  Type range_element = Type::kDate;
  std::string name;                  // Of a record's member.
  std::vector<NativeType> children;  // A record's members, or a list's element.
};

// The columns of one file. Those that BigQuery cannot hold are declared JSON.
class NativeSchema {
 public:
  explicit NativeSchema(std::vector<NativeType> columns);

  const std::vector<NativeType>& columns() const { return columns_; }
  const Schema& declared() const { return declared_; }

  // Empties `rows` and gives it the columns, members and elements of the native types.
  void Prepare(RawRows& rows) const;

  // Makes rows that were filled in that shape fit the declared schema.
  void Settle(RawRows& rows, TextArena& arena) const;

 private:
  std::vector<NativeType> columns_;
  Schema declared_;
};

}  // namespace bqhaul
