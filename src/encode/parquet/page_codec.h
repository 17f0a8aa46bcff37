// Compresses pages into ordinary zstd frames.
//
// Most of zstd's time goes on searching for repeated bytes. In a column of ids, times or hashes
// nearly all that repeats is what a value shares with its neighbour, so there we hand zstd those
// matches and it only does the entropy coding. That is quicker than level 1, and mostly smaller.
#pragma once

#include <memory>
#include <string_view>

namespace bqhaul::parquet_file {

// For one thread. A result holds until the next call. Each page has a Buffer's padding behind it.
class PageCodec {
 public:
  PageCodec();
  ~PageCodec();

  // At level 1.
  std::string_view Compress(std::string_view page);
  // For a page that ends in PLAIN `values` which seldom repeat whole: CompressByNeighbours if a
  // sample shows that to be no worse than Compress. A `width` of zero means that each value
  // follows its length.
  std::string_view CompressDistinct(std::string_view page, std::string_view values,
                                    std::size_t width);
  std::string_view CompressByNeighbours(std::string_view page, std::string_view values,
                                        std::size_t width);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace bqhaul::parquet_file
