#include "encode/ndjson.h"

#include "encode/text_format.h"
#include "values/json_text.h"

namespace bqhaul {
namespace {

std::unique_ptr<FileFormat> Ndjson(const Schema& schema, JsonStyle style) {
  return TextFormat({}, [writer = JsonWriter(schema, style)](const Batch& batch, Bytes& out) {
    for (std::size_t row = 0; row < batch.rows; ++row) {
      writer.WriteObject(batch.columns, row, out);
      out.Add('\n');
    }
  });
}

}  // namespace

std::unique_ptr<FileFormat> NdjsonFormat(const Schema& schema) {
  return Ndjson(schema, JsonStyle::kRead);
}

std::unique_ptr<FileFormat> LoadNdjsonFormat(const Schema& schema) {
  return Ndjson(schema, JsonStyle::kLoad);
}

}  // namespace bqhaul
