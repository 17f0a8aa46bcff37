// The Arrow messages of a read session.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "warehouse/reader.h"

namespace bqhaul {

class ArrowRows {
 public:
  ArrowRows(const std::string& serialised_schema, const Schema& schema);

  // Checks that the batch has the number of rows by which its stream moved on.
  Block BlockOf(std::string serialised_batch, std::int64_t rows) const;

 private:
  struct Decoding;
  std::shared_ptr<const Decoding> decoding_;
};

}  // namespace bqhaul
