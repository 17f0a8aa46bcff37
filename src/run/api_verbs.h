// Each verb of the public API: checked options in, a report out.
#pragma once

#include <string>
#include <vector>

#include "bqhaul/bqhaul.h"
#include "core/monitor.h"
#include "spec/settings.h"

namespace bqhaul {

struct Call {
  const std::vector<std::string>& arguments;  // As many as the verb takes.
  const Settings& settings;
  Monitor& monitor;

  std::vector<std::string> all_but_last() const { return {arguments.begin(), arguments.end() - 1}; }
  std::vector<std::string> all_but_first() const {
    return {arguments.begin() + 1, arguments.end()};
  }

  // Returns `inputs`, or throws kUsage if there are none and no --from-command either.
  std::vector<std::string> Required(std::vector<std::string> inputs) const;
};

// api_files.cc
Report RunConvert(const Call& call);
Report RunSchema(const Call& call);

// api_load.cc
Report RunLoad(const Call& call);
Report RunCheck(const Call& call);
Report RunShardBegin(const Call& call);
Report RunShardWrite(const Call& call);
Report RunShardCommit(const Call& call);
Report RunShardAbort(const Call& call);

// api_read.cc
Report RunShow(const Call& call);
Report RunRead(const Call& call);
Report RunQuery(const Call& call);

}  // namespace bqhaul
