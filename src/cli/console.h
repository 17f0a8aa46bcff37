// All that the command prints. Data and --json reports go to standard output; progress, warnings,
// summaries and errors to standard error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bqhaul/bqhaul.h"
#include "cli/flags.h"

namespace bqhaul::cli {

struct ConsoleStyle {
  bool json = false;      // --json
  bool quiet = false;     // --quiet
  bool json_log = false;  // --log-format json
};

// Finds the style in a command line that may yet turn out wrong, so that its error has that style.
ConsoleStyle StyleOf(Words words);

class Console {
 public:
  explicit Console(ConsoleStyle style) : style_(style) {}

  const ConsoleStyle& style() const { return style_; }

  // Runs the verb, showing its progress and warnings and obeying signals.
  Report Watch(const Invocation& invocation) const;

  void Show(const Report& report) const;
  void Show(const Error& error) const;
  void Warn(const std::string& warning) const;

  // A line of standard error that --quiet drops.
  void Note(const std::string& line) const;

 private:
  ConsoleStyle style_;
};

// To standard output. A reader that has gone is no error, but a full disk is.
void Print(std::string_view text);

}  // namespace bqhaul::cli
