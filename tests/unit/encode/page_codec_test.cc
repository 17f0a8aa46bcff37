// The frames that we hand zstd the matches for, against zstd's own decoder.
#include "encode/parquet/page_codec.h"

#include <gtest/gtest.h>
#include <zstd.h>

#include <random>
#include <string>

#include "core/buffer.h"

namespace bqhaul::parquet_file {
namespace {

std::string Decompressed(std::string_view frame, std::size_t size) {
  std::string page(size, '\0');
  const std::size_t result = ZSTD_decompress(page.data(), size, frame.data(), frame.size());
  return result == size ? page : ZSTD_getErrorName(result);
}

void AddValue(const std::string& value, std::size_t width, Bytes& page) {
  const auto size = static_cast<std::uint32_t>(value.size());
  if (width == 0) page.Append(reinterpret_cast<const char*>(&size), sizeof size);
  page.Append(value);
}

// Each value is the one before with some bytes changed and, if it is text, now and then resized.
void AddDriftingValues(std::mt19937& random, std::size_t width, Bytes& page) {
  const std::size_t end = page.size() + (random() % (std::size_t{400} << random() % 11));
  const std::size_t longest = std::size_t{4} << random() % 16;
  const std::size_t most_changes = 1 + random() % 6;
  std::string value(width, 'a');
  while (page.size() < end) {
    if (width == 0 && random() % 8 == 0) value.resize(random() % longest, 'b');
    for (std::size_t n = random() % most_changes; n > 0 && !value.empty(); --n) {
      value[random() % value.size()] = static_cast<char>(random());
    }
    AddValue(value, width, page);
  }
}

TEST(PageCodec, EveryFrameDecompressesToItsPage) {
  std::mt19937 random(1);
  PageCodec codec;
  for (int round = 0; round < 600; ++round) {
    const std::size_t width = std::array{0, 0, 0, 4, 8, 16, 32}[random() % 7];
    const std::size_t levels = random() % 3 * (random() % 40);
    Bytes page;
    page.Fill(levels, '\1');
    AddDriftingValues(random, width, page);
    const std::string_view values = page.view().substr(levels);
    ASSERT_TRUE(Decompressed(codec.CompressByNeighbours(page.view(), values, width), page.size()) ==
                page.view())
        << "round " << round;
    ASSERT_TRUE(Decompressed(codec.CompressDistinct(page.view(), values, width), page.size()) ==
                page.view())
        << "round " << round;
  }
}

// With a constant step the endings recur, and the search can be about a tenth smaller.
TEST(PageCodec, IdsThatRiseUnevenlyAreNoLargerThanAtLevelOne) {
  std::mt19937 random(3);
  Bytes page;
  for (std::size_t id = 0; id < 1'000'000; id += 1 + random() % 100) {
    AddValue("order-" + std::to_string(id), 0, page);
  }
  PageCodec codec;
  const std::size_t searched = codec.Compress(page.view()).size();
  EXPECT_LE(codec.CompressByNeighbours(page.view(), page.view(), 0).size(), searched);
}

TEST(PageCodec, ProseIsLeftToTheSearch) {
  std::mt19937 random(2);
  const std::array words = {"parcel ", "delivered ", "yesterday ", "without ", "any ", "receipt "};
  Bytes page;
  for (int row = 0; row < 2000; ++row) {
    std::string text;
    for (int word = 0; word < 20; ++word) text += words[random() % words.size()];
    AddValue(text, 0, page);
  }
  PageCodec codec;
  const std::string searched(codec.Compress(page.view()));
  EXPECT_TRUE(codec.CompressDistinct(page.view(), page.view(), 0) == searched);
}

}  // namespace
}  // namespace bqhaul::parquet_file
