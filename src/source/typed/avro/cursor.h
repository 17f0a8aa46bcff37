// Avro's binary encoding of numbers and lengths.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "source/typed/avro/schema.h"

namespace bqhaul {

// A zigzag varint, from a function that gives one byte after another.
template <typename NextByte>
std::int64_t ReadAvroLong(const NextByte& next) {
  std::uint64_t bits = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<std::uint8_t>(next());
    if (shift == 63 && byte > 1) throw AvroDamage{"a number has more than 64 bits"};
    bits |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return static_cast<std::int64_t>(bits >> 1 ^ -(bits & 1));
  }
}

// Walks the bytes of a block. Every method throws AvroDamage rather than pass their end.
class AvroCursor {
 public:
  explicit AvroCursor(std::string_view bytes) : rest_(bytes) {}

  std::size_t left() const { return rest_.size(); }

  std::string_view Take(std::size_t size) {
    if (size > rest_.size()) throw AvroDamage{"a value runs past the end of its block"};
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::int64_t Long() {
    return ReadAvroLong([this] { return Take(1)[0]; });
  }

  std::string_view Sized() { return Take(Long()); }

  // A branch of a union, or a symbol of an enum.
  std::size_t Index(std::size_t count) {
    const auto index = static_cast<std::size_t>(Long());
    if (index >= count) throw AvroDamage{"a union or an enum has a value that its schema lacks"};
    return index;
  }

  template <typename T>
  T Fixed() {
    T value;
    std::memcpy(&value, Take(sizeof value).data(), sizeof value);
    return value;
  }

  // Calls `read` for each item of an array or a map, which come in counted runs.
  template <typename Read>
  void EachItem(const Read& read) {
    for (std::int64_t count = Long(); count != 0; count = Long()) {
      if (count < 0) Long();  // The run's size in bytes.
      for (; count != 0; count += count < 0 ? 1 : -1) read();
    }
  }

 private:
  std::string_view rest_;
};

}  // namespace bqhaul
