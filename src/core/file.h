// Files of ours: spooled data, and outputs that appear only once whole.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/stream.h"

namespace bqhaul {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

// A temporary file with no name, so that not even kill -9 leaves it behind. One thread writes;
// once it has finished, any number may read.
class Spool : public ByteWriter {
 public:
  // An empty `folder` means $TMPDIR, or else /tmp.
  explicit Spool(const std::string& folder);

  void Write(std::string_view bytes) override;

  // Fills `into`, falling short only at the end.
  std::size_t ReadAt(std::int64_t offset, std::span<char> into) const;

  std::int64_t size() const { return size_; }

  // For libraries that want a path. It holds in this process, while the spool lives.
  std::string path() const;

 private:
  std::string folder_;
  Descriptor file_;
  std::int64_t size_ = 0;
};

// A file that takes its name at Commit; without that, nothing is left. Missing folders are made.
// A path that is a device or a pipe, such as /dev/stdout, is written directly.
class OutputFile : public ByteWriter {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() override;

  void Write(std::string_view bytes) override;
  // Gives up the descriptor, for a file that is whole and waits for others.
  void Close() { file_ = Descriptor(); }
  void Commit();

 private:
  std::string path_;
  std::string partial_path_;  // Empty when there is nothing to rename or remove.
  Descriptor file_;
};

// Writes all of `bytes`. False, with errno set, if that fails.
bool WriteAll(int descriptor, std::string_view bytes);

// The whole of a small file that the user named. Throws kUsage if it cannot be read.
std::string ReadSmallFile(const std::string& path);

}  // namespace bqhaul
