// The command, from its words to its exit code.
#pragma once

#include "cli/flags.h"

namespace bqhaul::cli {

// `words` are those after the program's name.
int RunCommand(Words words);

}  // namespace bqhaul::cli
