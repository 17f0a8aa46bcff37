#include "cli/command.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "cli/bq.h"
#include "cli/completion.h"
#include "cli/console.h"
#include "cli/help.h"
#include "cli/job_file.h"
#include "cli/signals.h"
#include "core/digest.h"
#include "core/error.h"
#include "core/file.h"
#include "core/table.h"
#include "core/text.h"
#include "spec/suggest.h"

namespace bqhaul::cli {
namespace {

// Takes the verb's one or two words off the front.
Verb TakeVerb(Words& words) {
  const std::size_t length = words.front() == "shard" && words.size() > 1 ? 2 : 1;
  const std::string name = Join(words.first(length), " ");
  words = words.subspan(length);
  if (const VerbInfo* verb = FindVerb(name)) return verb->verb;
  if (IsFlag(name)) {
    throw UsageError("the verb comes first, and its options after it",
                     "To list the verbs: bqhaul --help");
  }
  std::vector<std::string> known = {"bq", "completion", "help"};
  for (const VerbInfo& verb : Verbs()) known.emplace_back(verb.name);
  throw UsageError(fmt::format("{} is not a verb", Quoted(name)),
                   name == "shard" ? "It takes one of: begin, write, commit, abort."
                                   : Suggestion(name, known, "", "To list them: bqhaul --help"));
}

bool AsksForHelp(Words words) {
  const auto end = std::ranges::find(words, "--");
  return words.front() == "help" || std::any_of(words.begin(), end, [](const std::string& word) {
           return word == "--help" || word == "-h";
         });
}

std::string Help(Words words) {
  if (words.front() == "help") words = words.subspan(1);
  if (words.size() == 1 && words.front() == "--json") return HelpAsJson();
  if (words.empty() || IsFlag(words.front()) || words.front() == "help") return OverviewHelp();
  if (words.front() == "bq") return BqHelp();
  if (words.front() == "completion") return std::string(kCompletionHelp);
  if (words.front() == "shard" && (words.size() == 1 || IsFlag(words[1])))
    return OverviewHelp("shard");
  return VerbHelp(TakeVerb(words));
}

// Gives the loads that have none a random run id, and returns it. It is printed first, so that a
// load can be settled even after kill -9; a local file needs no such care.
std::string SupplyRunId(std::vector<Invocation>& loads, const Console& console) {
  const std::string id = RandomHex().substr(0, 16);
  bool used = false;
  bool remote = false;
  for (Invocation& load : loads) {
    Settings& settings = load.settings;
    if (settings.Has("run-id") || settings.Has("job-id") || settings.On("dry-run")) continue;
    settings.Add("run-id", id);
    used = true;
    Settings connection = settings;
    connection.FillFromEnvironment();
    remote = remote || !connection.Has("local");
  }
  if (remote) console.Note(fmt::format("Run id {}", id));
  return used ? id : "";
}

// A table takes each run id once, so the second load of a job file into it gets "ID#2".
void NumberRepeatedRunIds(std::vector<Invocation>& loads) {
  std::map<std::string, int> uses;
  for (Invocation& load : loads) {
    const std::optional<std::string> id = load.settings.Find("run-id");
    if (!id) continue;
    // Without the project, since one that is left out may be the one that another load names.
    TableRef table = ParseTableRef(load.arguments.back());
    table.project.clear();
    const int use = ++uses[Describe(table) + " " + *id];
    if (use == 1) continue;
    load.settings.Remove("run-id");
    load.settings.Add("run-id", fmt::format("{}#{}", *id, use));
  }
}

int RunLoads(std::vector<Invocation> loads, Words line, const Console& console) {
  const std::string run_id = SupplyRunId(loads, console);
  if (loads.size() > 1) NumberRepeatedRunIds(loads);
  std::vector<std::string> again(line.begin(), line.end());
  if (!run_id.empty()) again.insert(std::ranges::find(again, "--"), {"--run-id", run_id});
  for (std::size_t done = 0; done < loads.size(); ++done) {
    try {
      console.Show(console.Watch(loads[done]));
    } catch (Error& error) {
      if (loads.size() > 1) {
        error.hint += fmt::format("\nThis was load {} of {}; no later one was started.", done + 1,
                                  loads.size());
      }
      if (error.code == ErrorCode::kOutcomeUnknown) {
        error.hint += fmt::format("\nThat is: {}", ShellLine(again));
      } else if (done > 0 && !run_id.empty()) {
        error.hint += fmt::format("\nTo go on without repeating any: {}", ShellLine(again));
      }
      throw;
    }
  }
  return 0;
}

int RunJob(const Invocation& run, Words line, const Console& console) {
  JobFile job = ReadJobFile(run);
  for (const std::string& warning : job.warnings) console.Warn(warning);
  return RunLoads(std::move(job.loads), line, console);
}

int RunBq(Words line, ConsoleStyle style) {
  Invocation load = TranslateBqLoad(ParseBqLine(line.subspan(1)));
  style.json = load.settings.On("json");
  style.quiet = load.settings.On("quiet");
  return RunLoads({std::move(load)}, line, Console(style));
}

int RunOther(Invocation invocation, const Console& console) {
  const Settings& settings = invocation.settings;
  const Verb verb = settings.verb();
  const bool prints_rows = (verb == Verb::kRead || verb == Verb::kQuery) &&
                           settings.Find("to").value_or("-") == "-" && !settings.On("plan") &&
                           !settings.On("dry-run");
  if (prints_rows && console.style().json) {
    throw UsageError("--json prints the report, so the rows need --to FILE",
                     "For the rows as JSON: --format ndjson");
  }
  if (verb == Verb::kQuery && invocation.arguments.front() == "-") {
    invocation.arguments.front() = ReadSmallFile("/dev/stdin");
  }
  const Report report = console.Watch(invocation);
  console.Show(report);
  return report.ok ? 0 : static_cast<int>(ErrorCode::kRefused);
}

int Dispatch(const Words line, const Console& console) {
  if (line.empty()) throw UsageError("no verb was given", OverviewHelp());
  if (line.front() == "--version" || line.front() == "version") {
    Print(fmt::format("bqhaul {}\n", Version()));
    return 0;
  }
  if (AsksForHelp(line)) {
    Print(Help(line));
    return 0;
  }
  if (line.front() == "completion") {
    Print(CompletionScript(line.size() == 2 ? line.back() : ""));
    return 0;
  }
  if (line.front() == "bq") return RunBq(line, console.style());
  Words words = line;
  const Verb verb = TakeVerb(words);
  Invocation invocation = ParseFlags(verb, words);
  CheckArguments(verb, invocation.arguments);
  if (verb == Verb::kLoad) return RunLoads({std::move(invocation)}, line, console);
  if (verb == Verb::kRun) return RunJob(invocation, line, console);
  return RunOther(std::move(invocation), console);
}

}  // namespace

int RunCommand(Words words) {
  SurviveClosedPipes();
  const Console console(StyleOf(words));
  try {
    return Dispatch(words, console);
  } catch (const Error& error) {
    console.Show(error);
    return static_cast<int>(error.code);
  } catch (const std::exception& problem) {
    console.Show(Error(ErrorCode::kInternal, problem.what()));
    return static_cast<int>(ErrorCode::kInternal);
  }
}

}  // namespace bqhaul::cli
