// Joins row groups into a file: their bytes as they are, then a footer that says where they lie.
#pragma once

#include <memory>
#include <span>

#include "encode/encoder.h"
#include "encode/parquet/layout.h"

namespace bqhaul::parquet_file {

// The arguments must outlive it.
std::unique_ptr<Splicer> NewSplicer(const Schema& schema, std::span<const Leaf> leaves,
                                    ByteWriter& out);

}  // namespace bqhaul::parquet_file
