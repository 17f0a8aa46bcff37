#include "values/raw.h"

namespace bqhaul {

char* TextArena::Allocate(std::size_t size) {
  constexpr std::size_t kBlockSize = 64 << 10;
  if (used_ > 0 && used_ + size > blocks_[block_].size()) {
    ++block_;
    used_ = 0;
  }
  if (block_ == blocks_.size()) blocks_.emplace_back();
  Bytes& block = blocks_[block_];
  if (used_ == 0) block.Resize(std::max({size, kBlockSize, block.size()}));
  return block.data() + std::exchange(used_, used_ + std::max<std::size_t>(size, 1));
}

std::string_view TextArena::Keep(std::string_view text) {
  char* copy = Allocate(text.size());
  std::ranges::copy(text, copy);
  return {copy, text.size()};
}

void TextArena::Clear() {
  block_ = 0;
  used_ = 0;
}

}  // namespace bqhaul
