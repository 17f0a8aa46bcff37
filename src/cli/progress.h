// The progress bar's one line.
#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "bqhaul/bqhaul.h"

namespace bqhaul::cli {

class ProgressBar {
 public:
  enum class Unit { kBytes, kRows };

  explicit ProgressBar(Unit unit) : unit_(unit) {}

  // At most `width` characters. `seconds` have passed since the run began, and never go back.
  std::string Line(const Progress& progress, double seconds, std::size_t width);

 private:
  struct Sample {
    double seconds;
    std::int64_t done;
  };

  // Over the last few seconds; zero until there are two samples.
  double Rate(std::int64_t done, double seconds);

  Unit unit_;
  std::deque<Sample> samples_;
};

}  // namespace bqhaul::cli
