// What the formats of plain lines share: their chunks are joined as they are.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "encode/encoder.h"

namespace bqhaul {

// Appends the rows of a batch. It is called from many threads at once.
using BatchWriter = std::function<void(const Batch& batch, Bytes& out)>;

std::unique_ptr<Encoder> NewTextEncoder(const BatchWriter& write);

// A file is `head`, the chunks, and `tail`.
std::unique_ptr<Splicer> NewJoiner(ByteWriter& out, std::string head, std::string tail = {});

std::unique_ptr<FileFormat> TextFormat(std::string head, BatchWriter write);

}  // namespace bqhaul
