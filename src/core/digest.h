// A 128-bit hash (XXH3) that tells contents apart. It is no defence against a forger.
#pragma once

#include <memory>
#include <string>
#include <string_view>

struct XXH3_state_s;

namespace bqhaul {

class Digest {
 public:
  Digest();

  void Add(std::string_view bytes);

  // 32 lower-case hex digits, for everything added so far.
  std::string Hex() const;

 private:
  struct Free {
    void operator()(XXH3_state_s* state) const;
  };
  std::unique_ptr<XXH3_state_s, Free> state_;
};

std::string DigestOf(std::string_view bytes);

// 32 hex digits from the system's source of randomness.
std::string RandomHex();

}  // namespace bqhaul
