// `bqhaul run`: loads described in a file. docs/job-files.md gives the format.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/flags.h"
#include "cli/yaml.h"
#include "core/json.h"

namespace bqhaul::cli {

// A load as a file describes it, before the command line has had its say.
struct DescribedLoad {
  Settings settings{Verb::kLoad};
  std::vector<std::string> inputs;
  std::string table;
  Position position;
  std::map<std::string, Position> positions;  // Of the keys behind options, by the option's name.
  std::vector<std::string> warnings;
};

struct JobFile {
  std::vector<Invocation> loads;
  std::vector<std::string> warnings;
};

// Reads the file that `run` names, and checks every load in it as far as that needs no data and no
// warehouse. Throws kUsage with the line at fault.
JobFile ReadJobFile(const Invocation& run);

// For a schema that is written in YAML. Every scalar is text, with its variables replaced.
Json ToJson(const Yaml& yaml);

}  // namespace bqhaul::cli
