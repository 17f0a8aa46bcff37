// What a job file's text leaves open: ${NAME}, and the date.
#pragma once

#include <ctime>
#include <string>
#include <string_view>

#include "spec/settings.h"

namespace bqhaul::cli {

// Puts the values of --set into the environment, where a from_command's shell finds them too.
void ExportSetValues(const Settings& command);

// Replaces ${NAME} and ${NAME:-default} from the environment. \${ is a plain ${. Values are not
// looked at again. Throws kUsage for a name with no value.
std::string Substitute(std::string_view text);

// Throws kUsage if a shell command has a ${NAME} with no value, which the shell would drop.
void CheckShellVariables(std::string_view command);

// The moment of --as-of, or else now, in UTC.
std::tm MomentOf(const Settings& command);

// strftime, except within ${...}. Throws kUsage for a directive that is not one.
std::string FormatMoment(std::string_view pattern, const std::tm& moment);

}  // namespace bqhaul::cli
