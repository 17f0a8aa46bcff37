#include "source/recording.h"

namespace bqhaul {
namespace {

// More than the first chunk, so that a pipe whose types are all known needs no disk.
constexpr std::size_t kMostHeld = 24 << 20;

}  // namespace

class Recording::Reader : public ByteReader {
 public:
  explicit Reader(Recording& recording) : recording_(recording) {}

  std::size_t Read(std::span<char> into) override {
    const std::size_t count = recording_.ReadAt(offset_, into);
    offset_ += static_cast<std::int64_t>(count);
    return count;
  }

 private:
  Recording& recording_;
  std::int64_t offset_ = 0;
};

Recording::Recording(InputFile& file, std::string spool_dir)
    : open_(std::move(file.open)), spool_dir_(std::move(spool_dir)) {
  file.open = [this] { return std::make_unique<Reader>(*this); };
}

void Recording::Discard() {
  discarded_ = true;
  held_ = {};
  spool_.reset();
}

std::size_t Recording::ReadAt(std::int64_t offset, std::span<char> into) {
  std::size_t replayed = 0;
  if (offset < size_) {
    replayed =
        spool_ ? spool_->ReadAt(offset, into) : held_.view().copy(into.data(), into.size(), offset);
  }
  if (!pipe_) pipe_ = open_();
  const std::string_view fresh(into.data() + replayed, pipe_->Read(into.subspan(replayed)));
  size_ += std::ssize(fresh);
  if (!discarded_) {
    if (held_.size() + fresh.size() > kMostHeld && !spool_) {
      spool_.emplace(spool_dir_).Write(held_.view());
      held_ = {};
    }
    spool_ ? spool_->Write(fresh) : held_.Append(fresh);
  }
  return replayed + fresh.size();
}

}  // namespace bqhaul
