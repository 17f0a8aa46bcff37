// Bytes read, or written, from first to last.
#pragma once

#include <span>
#include <string_view>

namespace bqhaul {

class ByteReader {
 public:
  virtual ~ByteReader() = default;

  // Fills `into`, falling short only at the end. A stream that ends badly throws instead.
  virtual std::size_t Read(std::span<char> into) = 0;
};

class ByteWriter {
 public:
  virtual ~ByteWriter() = default;

  // Writes all of `bytes` or throws.
  virtual void Write(std::string_view bytes) = 0;
};

}  // namespace bqhaul
