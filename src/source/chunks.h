// One pass over a whole input, as chunks: the work that one thread takes at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "source/csv/layout.h"
#include "source/opened_input.h"
#include "source/path_columns.h"
#include "source/text_buffer.h"

namespace bqhaul {

struct FilePiece {
  int file;  // Its index in the input.
  std::unique_ptr<Piece> piece;
};

// Small files share a chunk, so that they share a row group.
using Chunk = std::vector<FilePiece>;

class Chunker {
 public:
  // The arguments must outlive it and its chunks.
  Chunker(std::span<const InputFile> files, const InputSpec& spec, const ExpectedColumns& expected,
          std::size_t chunk_bytes, Monitor& monitor);

  // Empty after the last.
  Chunk Next();

  // Of the files that have been read to their ends.
  std::string digest() const { return digest_.Hex(); }
  std::int64_t raw_bytes() const { return raw_bytes_; }

 private:
  std::size_t NextSize() const;
  void Open();
  void Close();

  std::span<const InputFile> files_;
  const InputSpec& spec_;
  const ExpectedColumns& expected_;
  const std::size_t chunk_bytes_;
  Monitor& monitor_;
  std::shared_ptr<BufferPool> pool_ = std::make_shared<BufferPool>();
  Digest digest_;
  std::int64_t raw_bytes_ = 0;
  const std::size_t text_bytes_;  // Of the whole input, or zero if that cannot be known.
  std::size_t taken_bytes_ = 0;

  std::size_t index_ = 0;
  std::optional<OpenedInput> input_;
  std::unique_ptr<FileReader> reader_;
  std::vector<PathColumn> path_columns_;
};

// What a Chunker's digest would be, without decoding anything.
std::string DigestFiles(std::span<const InputFile> files, const InputSpec& spec, Monitor& monitor);

// The schema that a Parquet, Avro, ORC or Arrow file declares.
Schema DeclaredSchemaOf(const InputFile& file, const InputSpec& spec);

}  // namespace bqhaul
