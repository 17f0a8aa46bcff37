// The compression of Avro's blocks.
#pragma once

#include <string_view>

#include "core/buffer.h"

namespace bqhaul {

// Before compression or after it. Writers end a block at 64 kB or so, or after one large record.
inline constexpr std::size_t kLargestAvroBlock = 256'000'000;

// Returns the block's bytes, which may lie in `room`. Throws AvroDamage.
using AvroCodec = std::string_view (*)(std::string_view block, Bytes& room);

// Null for a name that the specification does not have.
AvroCodec FindAvroCodec(std::string_view name);

}  // namespace bqhaul
