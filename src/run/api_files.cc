// The verbs that need no warehouse.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/text.h"
#include "run/api_verbs.h"
#include "run/intake.h"
#include "spec/quantity.h"
#include "spec/requests.h"

namespace bqhaul {
namespace {

std::string Notes(const IntakeReport& input) {
  std::string notes;
  for (const Rename& rename : input.renames) {
    notes += fmt::format("  Column {} is named {}.\n", Quoted(rename.from), Printable(rename.to));
  }
  if (input.blank_rows > 0)
    notes += fmt::format("  Skipped {}.\n", Count(input.blank_rows, "blank row"));
  if (input.rounded_values > 0) {
    notes += fmt::format("  Rounded {}.\n", Count(input.rounded_values, "value"));
  }
  if (input.bad_rows > 0)
    notes += fmt::format("  Set aside {}:\n", Count(input.bad_rows, "bad row"));
  for (const BadRowGroup& group : input.bad_row_groups) {
    notes += fmt::format("    {}: {} (first at {})\n", Count(group.rows, "row"),
                         Printable(group.reason), Describe(group.first));
  }
  return notes;
}

Json ToJson(const IntakeReport& input, const Monitor& monitor) {
  Json json = {{"rows", input.rows},
               {"files", input.files},
               {"bytes", input.bytes},
               {"blank_rows", input.blank_rows},
               {"rounded_values", input.rounded_values},
               {"bad_rows", input.bad_rows},
               {"bad_row_groups", Json::array()},
               {"renames", Json::array()},
               {"schema", SchemaToJson(input.shape.all)},
               {"warnings", monitor.warnings()}};
  for (const BadRowGroup& group : input.bad_row_groups) {
    json["bad_row_groups"].push_back({{"column", group.column},
                                      {"reason", group.reason},
                                      {"rows", group.rows},
                                      {"file", group.first.file},
                                      {"line", group.first.line}});
  }
  for (const Rename& rename : input.renames) {
    json["renames"].push_back({{"from", rename.from}, {"to", rename.to}});
  }
  return json;
}

}  // namespace

std::vector<std::string> VerbCall::Required(std::vector<std::string> inputs) const {
  if (!inputs.empty() || settings.Has("from-command")) return inputs;
  const VerbInfo& verb = InfoOf(settings.verb());
  throw UsageError(fmt::format("{} needs {}", verb.name, verb.arguments),
                   "An INPUT is a file, a folder, a glob, or - for standard input.");
}

Report RunConvert(const VerbCall& call) {
  const InputSpec spec = MakeInputSpec(call.settings, call.Required(call.all_but_last()));
  const std::string& output = call.arguments.back();
  // Otherwise `convert *.csv` would overwrite the last of them.
  const std::string name = Lower(output);
  if (!name.ends_with(".parquet") && !name.ends_with(".pq") && !output.starts_with("/dev/")) {
    throw UsageError(fmt::format("convert writes Parquet, so OUT cannot be {}", Quoted(output)),
                     "End the command with a name such as out.parquet.");
  }
  const IntakeReport input = ConvertInput(spec, output, call.monitor);
  return {.rows = input.rows,
          .summary = fmt::format("Wrote {} to {}, from {} in {}.\n{}", Count(input.rows, "row"),
                                 Printable(output), DescribeSize(input.bytes),
                                 Count(input.files, "file"), Notes(input)),
          .json = Dump(ToJson(input, call.monitor))};
}

Report RunSchema(const VerbCall& call) {
  const InputSpec spec = MakeInputSpec(call.settings, call.Required(call.arguments));
  const IntakeReport input = InferShape(ListInputs(spec, call.monitor), spec, {}, call.monitor);
  const Json fields = SchemaToJson(input.shape.all);
  return {.rows = input.rows,
          .output = Dump(fields, 2) + "\n",
          .summary = Notes(input),
          .json = Dump(fields)};
}

}  // namespace bqhaul
