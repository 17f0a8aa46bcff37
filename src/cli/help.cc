#include "cli/help.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/json.h"
#include "core/text.h"
#include "spec/settings.h"

namespace bqhaul::cli {
namespace {

constexpr std::size_t kWidth = 100;
constexpr std::size_t kHelpColumn = 34;

constexpr std::string_view kOtherVerbs =
    R"(  bq load       Load with the flags of Google's `bq load`
  completion    Print the completion script for bash or zsh

Try it with no account:
  bqhaul load orders.csv shop.orders --local demo.duckdb
  bqhaul read shop.orders --local demo.duckdb

TABLE is dataset.table, project.dataset.table or project:dataset.table, with an optional $partition.

Exit codes: 0 done, 1 a fault of bqhaul's or this machine's, 2 bad usage, 3 bad input, 4 refused by
the warehouse, 5 try again later, 6 outcome unknown (repeat with the same --run-id), 130 interrupted.
)";

bool HasLongChoices(const OptionInfo& option) {
  return option.kind == OptionKind::kChoice && option.name.size() + option.value.size() > 26;
}

std::string Synopsis(const OptionInfo& option) {
  if (option.kind != OptionKind::kSwitch) {
    return fmt::format("--{} {}", option.name, HasLongChoices(option) ? "WORD" : option.value);
  }
  return fmt::format("--{}{}", option.fallback.empty() ? "" : "[no-]", option.name);
}

std::string OptionHelp(const OptionInfo& option) {
  std::string text(option.help);
  if (HasLongChoices(option)) text += ". One of: " + Join(Split(option.value, '|'), ", ");
  if (option.kind == OptionKind::kTexts || option.kind == OptionKind::kPairs) {
    if (option.name != "delete-when") text += ". Repeats";
  }
  if (!option.fallback.empty()) text += fmt::format(" [default: {}]", option.fallback);
  std::string left = "  " + Synopsis(option);
  if (left.size() + 2 > kHelpColumn) left += "\n" + std::string(kHelpColumn, ' ');
  return fmt::format("{:{}}{}\n", left, kHelpColumn, Wrap(text, kHelpColumn));
}

Json OptionToJson(const OptionInfo& option) {
  // In the order of OptionKind.
  constexpr std::string_view kKinds[] = {"switch", "text",     "text",  "path",  "choice", "number",
                                         "size",   "duration", "names", "texts", "pairs"};
  Json json = {{"name", option.name},   {"kind", kKinds[static_cast<int>(option.kind)]},
               {"value", option.value}, {"synopsis", Synopsis(option)},
               {"help", option.help},   {"default", option.fallback}};
  for (const VerbInfo& verb : Verbs()) {
    if (option.AppliesTo(verb.verb)) json["verbs"].push_back(verb.name);
  }
  return json;
}

}  // namespace

std::string Wrap(std::string_view text, std::size_t indent) {
  std::string wrapped;
  std::size_t column = indent;
  for (const std::string& word : Split(text, ' ')) {
    if (column > indent) {
      const bool fits = column + 1 + word.size() <= kWidth;
      wrapped += fits ? " " : "\n" + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    wrapped += word;
    column += word.size();
  }
  return wrapped;
}

std::string OverviewHelp(std::string_view prefix) {
  std::string help =
      "bqhaul moves data into Google BigQuery and back out: unchanged, and exactly once.\n\n"
      "Usage: bqhaul VERB ARGUMENTS [OPTIONS]\n\n";
  for (const VerbInfo& verb : Verbs()) {
    if (verb.name.starts_with(prefix)) help += fmt::format("  {:14}{}\n", verb.name, verb.purpose);
  }
  if (prefix.empty()) help += kOtherVerbs;
  return help + "\nFor a verb's options and examples: bqhaul VERB --help\n";
}

std::string VerbHelp(Verb verb) {
  const VerbInfo& info = InfoOf(verb);
  std::string help = fmt::format("{}.\n\nUsage: bqhaul {} {} [OPTIONS]\n\nExamples:\n",
                                 info.purpose, info.name, info.arguments);
  for (const std::string& example : Split(info.examples, '\n')) {
    help += fmt::format("  bqhaul {} {}\n", info.name, example);
  }
  for (const OptionSection& section : OptionTable()) {
    std::string lines;
    for (const OptionInfo& option : section.options) {
      if (option.AppliesTo(verb)) lines += OptionHelp(option);
    }
    if (lines.empty()) continue;
    const std::string note =
        section.from_environment()
            ? fmt::format(" (also from variables such as {})", VariableFor(section.options.front()))
            : "";
    help += fmt::format("\n{}{}:\n{}", section.title, note, lines);
  }
  return help;
}

std::string HelpAsJson() {
  Json json;
  for (const VerbInfo& verb : Verbs()) {
    json["verbs"].push_back(
        {{"name", verb.name}, {"arguments", verb.arguments}, {"purpose", verb.purpose}});
  }
  for (const OptionSection& section : OptionTable()) {
    Json options;
    for (const OptionInfo& option : section.options) options.push_back(OptionToJson(option));
    json["sections"].push_back({{"title", section.title},
                                {"from_environment", section.from_environment()},
                                {"command_only", section.group == OptionGroup::kCommand},
                                {"options", options}});
  }
  return Dump(json, 2) + "\n";
}

}  // namespace bqhaul::cli
