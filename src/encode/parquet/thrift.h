// Writes Thrift's compact protocol, in which Parquet's page headers and footer are.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/buffer.h"

namespace bqhaul {

inline void AppendVarint(std::uint64_t value, Bytes& out) {
  for (; value >= 0x80; value >>= 7) out.Add(static_cast<char>(value | 0x80));
  out.Add(static_cast<char>(value));
}

// One struct, which End closes. Fields go in rising order of their ids, at most 15 apart.
class ThriftWriter {
 public:
  enum Kind : std::uint8_t {
    kTrue = 1,
    kFalse = 2,
    kI32 = 5,
    kI64 = 6,
    kBinary = 8,
    kList = 9,
    kStruct = 12
  };

  explicit ThriftWriter(Bytes& out) : out_(out) {}

  ThriftWriter& Bool(int id, bool value) { return Header(id, value ? kTrue : kFalse); }
  ThriftWriter& I32(int id, std::int64_t value) { return Header(id, kI32).Item(value); }
  ThriftWriter& I64(int id, std::int64_t value) { return Header(id, kI64).Item(value); }
  ThriftWriter& Text(int id, std::string_view text) { return Header(id, kBinary).Item(text); }
  ThriftWriter& Struct(int id) { return Header(id, kStruct).StructItem(); }
  ThriftWriter& End() {
    out_.Add(0);
    --depth_;
    return *this;
  }

  // `size` items follow.
  ThriftWriter& List(int id, Kind kind, std::size_t size) {
    Header(id, kList);
    out_.Add(static_cast<char>(std::min<std::size_t>(size, 15) << 4 | kind));
    if (size >= 15) AppendVarint(size, out_);
    return *this;
  }
  ThriftWriter& Item(std::int64_t value) {
    AppendVarint(static_cast<std::uint64_t>(value) << 1 ^ static_cast<std::uint64_t>(value >> 63),
                 out_);
    return *this;
  }
  ThriftWriter& Item(std::string_view text) {
    AppendVarint(text.size(), out_);
    out_.Append(text);
    return *this;
  }
  ThriftWriter& StructItem() {
    last_ids_[++depth_] = 0;
    return *this;
  }

 private:
  ThriftWriter& Header(int id, Kind kind) {
    out_.Add(static_cast<char>((id - last_ids_[depth_]) << 4 | kind));
    last_ids_[depth_] = id;
    return *this;
  }

  Bytes& out_;
  std::array<int, 8> last_ids_ = {};
  int depth_ = 0;
};

}  // namespace bqhaul
