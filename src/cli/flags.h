// The words of a command line, sorted into arguments and options.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "spec/settings.h"

namespace bqhaul::cli {

using Words = std::span<const std::string>;

// One verb to run. `settings` may hold the command's own options too.
struct Invocation {
  Settings settings;
  std::vector<std::string> arguments;
};

// Whether the word is a flag, as opposed to an argument such as "-" or SQL that opens with a
// comment.
bool IsFlag(const std::string& word);

// Takes the flag at the front of `words`, and its value, off them and into `settings`.
void TakeFlag(Words& words, Settings& settings);

// `words` are those after the verb. Options and arguments may come in any order, until "--".
Invocation ParseFlags(Verb verb, Words words);

// Sets the options that stand for BigQuery's schemaUpdateOptions, which bq and Embulk both take.
void AllowSchemaUpdates(Words updates, Settings& settings);

// The words as a shell would need them typed, without a proxy's password.
std::string ShellLine(Words words);

}  // namespace bqhaul::cli
