#include "source/chunks.h"

#include "core/text.h"
#include "source/csv/csv.h"
#include "source/json/json.h"
#include "source/typed/typed.h"

namespace bqhaul {
namespace {

constexpr std::size_t kFirstChunk = 4 << 20;  // The first plan is guessed from it.
constexpr std::size_t kSmallChunk = 2 << 20;

std::size_t TextBytesOf(std::span<const InputFile> files, const InputSpec& spec) {
  std::size_t bytes = 0;
  for (const InputFile& file : files) {
    const bool plain = WithoutCompressionSuffix(file.name) == file.name;
    if (!file.repeatable || !plain || !IsText(FormatOf(file, spec))) return 0;
    bytes += file.size;
  }
  return bytes;
}

// A file's name counts only where it reaches the rows, so that a retry may find it elsewhere.
void AddFile(const std::string& raw_digest, std::span<const PathColumn> columns, Digest& digest) {
  digest.Add(raw_digest);
  for (const PathColumn& column : columns) {
    digest.Add(DigestOf(column.name) + (column.value ? DigestOf(*column.value) : "-"));
  }
}

}  // namespace

Chunker::Chunker(std::span<const InputFile> files, const InputSpec& spec,
                 const ExpectedColumns& expected, std::size_t chunk_bytes, Monitor& monitor)
    : files_(files),
      spec_(spec),
      expected_(expected),
      chunk_bytes_(chunk_bytes),
      monitor_(monitor),
      text_bytes_(TextBytesOf(files, spec)) {}

// The first chunk is small, so that the other workers and the network start soon. So are the last,
// so that the workers end together. The thread count plays no part, or a retry could not reuse
// parts.
std::size_t Chunker::NextSize() const {
  std::size_t size = taken_bytes_ == 0 ? kFirstChunk : chunk_bytes_;
  if (text_bytes_ > taken_bytes_) size = std::min(size, (text_bytes_ - taken_bytes_) / 3);
  return std::clamp(size, std::min(kSmallChunk, chunk_bytes_), chunk_bytes_);
}

Chunk Chunker::Next() {
  constexpr std::size_t kCostOfAPiece = 8 << 10;
  const std::size_t wanted = NextSize();
  Chunk chunk;
  for (std::size_t size = 0; size * 4 < wanted * 3 && index_ < files_.size();) {
    monitor_.CheckStop();
    if (!reader_) Open();
    std::unique_ptr<Piece> piece = reader_->Next(wanted - size);
    if (!piece) {
      Close();
      continue;
    }
    size += piece->size() + kCostOfAPiece;
    taken_bytes_ += piece->size();
    const std::string& name = files_[index_].name;
    if (!spec_.row_json.empty())
      piece = RowsFromJsonColumn(std::move(piece), spec_.row_json, name, monitor_);
    if (!path_columns_.empty()) piece = WithPathColumns(std::move(piece), path_columns_, name);
    chunk.push_back({static_cast<int>(index_), std::move(piece)});
  }
  return chunk;
}

void Chunker::Open() {
  const InputFile& file = files_[index_];
  const InputFormat format = FormatOf(file, spec_);
  if (format == InputFormat::kDatastoreBackup) {
    throw UsageError("only BigQuery itself reads a Datastore backup",
                     "Load it from its gs:// address, without --parse client.");
  }
  const std::vector<PathColumn> earlier =
      std::exchange(path_columns_, PathColumnsOf(file.name, spec_));
  if (index_ > 0 &&
      !std::ranges::equal(earlier, path_columns_, {}, &PathColumn::name, &PathColumn::name)) {
    throw InputError({file.name}, "the path's key=value folders differ from those of " +
                                      Printable(files_[index_ - 1].name));
  }
  OpenedInput& input = input_.emplace(file, spec_, monitor_);
  if (!IsText(format)) {
    reader_ = OpenTyped(format, input, spec_);
  } else if (format == InputFormat::kJson) {
    reader_ = OpenJson(file.name, TextBuffer(input.text(), pool_));
  } else {
    reader_ = OpenCsv(file.name, TextBuffer(input.text(), pool_), format == InputFormat::kTsv,
                      spec_, expected_, monitor_);
  }
}

void Chunker::Close() {
  reader_.reset();
  AddFile(input_->Finish(), path_columns_, digest_);
  raw_bytes_ += input_->raw_bytes();
  input_.reset();
  ++index_;
}

std::string DigestFiles(std::span<const InputFile> files, const InputSpec& spec, Monitor& monitor) {
  Digest digest;
  for (const InputFile& file : files) {
    AddFile(OpenedInput(file, spec, monitor).FinishRaw(), PathColumnsOf(file.name, spec), digest);
  }
  return digest.Hex();
}

Schema DeclaredSchemaOf(const InputFile& file, const InputSpec& spec) {
  const InputFormat format = FormatOf(file, spec);
  if (IsText(format) || format == InputFormat::kDatastoreBackup) {
    throw UsageError("--reference-schema takes a Parquet, Avro, ORC or Arrow file",
                     "For a JSON schema file, give --schema.");
  }
  Monitor unwatched;
  OpenedInput input(file, spec, unwatched);
  return *OpenTyped(format, input, spec)->declared();
}

}  // namespace bqhaul
