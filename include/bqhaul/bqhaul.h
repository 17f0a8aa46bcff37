// bqhaul as a library: the command's verbs, with the same options and the same reports.
//
//   bqhaul::Report report = bqhaul::Runner().Load({"orders.csv"}, "sales.orders",
//                                               {{"mode", "upsert"}, {"key", "order_id"}});
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "bqhaul/error.h"

namespace bqhaul {

class Monitor;

// A flag without its dashes, and its value as it would be typed. A switch is "true" or "false".
struct Option {
  std::string name;
  std::string value = "true";
};

// An option that repeats is listed once for each value. Connection options that are not listed
// come from the BQHAUL_* variables.
using Options = std::vector<Option>;

struct Report {
  bool ok = true;         // False only when `check` found a problem.
  std::int64_t rows = 0;  // Loaded, converted or read.
  std::string output;   // The answer itself, if it is text: a schema, a ticket, a dry run's steps.
  std::string summary;  // Lines for a person, safe for a terminal.
  std::string json;     // All that is known, as the command's --json prints it.
};

struct Progress {
  std::string phase;
  std::int64_t done = 0;   // Bytes of input, or rows for `read` and `query`.
  std::int64_t total = 0;  // Zero when unknown.
  std::int64_t rows = 0;
  std::int64_t bytes_sent = 0;
};

// One run of one verb. While a thread is in Run or Load, others may call the rest.
class __attribute__((visibility("default"))) Runner {
 public:
  Runner();
  ~Runner();

  // `verb` is "load", "convert", "schema", "show", "read", "query", "check" or a "shard ..." one.
  // Without the option "to", rows go to standard output; the caller should ignore SIGPIPE.
  // Throws Error, and nothing else.
  Report Run(std::string_view verb, const std::vector<std::string>& arguments,
             const Options& options = {});

  Report Load(std::vector<std::string> inputs, std::string table, const Options& options = {});

  Progress progress() const;
  std::vector<std::string> warnings() const;

  // Makes the run end soon: with ErrorCode::kInterrupted, unless its commit is already under way.
  // Safe in a signal handler.
  void Stop() noexcept;

 private:
  std::unique_ptr<Monitor> monitor_;
};

__attribute__((visibility("default"))) std::string_view Version();

}  // namespace bqhaul
