// Encoded chunks, spooled into files of about one size.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "core/part.h"
#include "encode/encoder.h"

namespace bqhaul {

std::unique_ptr<FileFormat> FormatOfParts(PartFormat format, const Schema& columns);

// For one thread at a time. The first three parts are an eighth, a quarter and a half of `size`,
// so that the network starts early.
class PartWriter {
 public:
  // `files` outlives it.
  PartWriter(const FileFormat& files, PartFormat format, std::int64_t size, std::string spool_dir);
  ~PartWriter();

  // Returns a part if the chunk has filled one.
  std::optional<Part> Add(const EncodedChunk& chunk);

  // The part in hand, if it has rows.
  std::optional<Part> Flush();

 private:
  class OpenPart;

  const FileFormat& files_;
  PartFormat format_;
  std::int64_t size_;
  std::string spool_dir_;
  int closed_ = 0;
  std::unique_ptr<OpenPart> open_;
};

}  // namespace bqhaul
