#include "cli/job_file.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/embulk.h"
#include "cli/template.h"
#include "cli/yaml.h"
#include "core/error.h"
#include "core/file.h"
#include "core/json.h"
#include "core/table.h"
#include "core/text.h"
#include "spec/requests.h"
#include "spec/suggest.h"

namespace bqhaul::cli {
namespace {

constexpr std::string_view kVersion = "1";

// Reads the mappings of one load, the weakest first: each key replaces what an earlier one gave.
class LoadReader {
 public:
  LoadReader(const Yaml& root, const std::tm& moment) : root_(root), moment_(moment) {}

  DescribedLoad Read(const Yaml& load) {
    load_.position = load.position;
    for (const Yaml* layer : {root_.Find("defaults"), &load}) {
      if (layer == nullptr) continue;
      if (const Yaml* name = layer->Find("connection")) UseConnection(*name);
      for (const Yaml& member : layer->members()) member.At([&] { ReadMember(member); });
    }
    if (load_.table.empty()) throw load.Fault("this load has no table");
    if (load_.inputs.empty() && !load_.settings.Has("from-command")) {
      throw load.Fault("this load has neither input nor from_command");
    }
    return std::move(load_);
  }

  void ReadConnection(const Yaml& connection) {
    for (const Yaml& member : connection.members()) {
      member.At([&] {
        const OptionInfo& option = *RequireOption(Verb::kLoad, member.key, Naming::kKey).option;
        if (SectionOf(option).group != OptionGroup::kConnection) {
          throw UsageError(fmt::format("{} is not an option of a connection", member.key),
                           "Put it under defaults, or in a load.");
        }
        if (reads_values) ReadOption(member);
      });
    }
  }

  // Off for a connection that no load uses, whose variables need not be set.
  bool reads_values = true;

 private:
  // A load's own connection replaces the default one whole, so that none of the two mix.
  void UseConnection(const Yaml& name) {
    const std::string wanted = name.At([&] { return Substitute(name.text()); });
    const Yaml* connections = root_.Find("connections");
    const Yaml* connection = connections != nullptr ? connections->Find(wanted) : nullptr;
    if (connection == nullptr) {
      std::vector<std::string> known;
      if (connections != nullptr) {
        for (const Yaml& other : connections->members()) known.push_back(other.key);
      }
      throw name.Fault(fmt::format("there is no connection named {}", Quoted(wanted)),
                       Suggestion(wanted, known, "", "Describe it under connections."));
    }
    for (const OptionInfo* option : load_.settings.Given(OptionGroup::kConnection)) {
      load_.settings.Remove(option->name);
    }
    ReadConnection(*connection);
  }

  void ReadMember(const Yaml& member) {
    static const std::vector<std::string> own_keys = {"connection", "input", "table"};
    if (member.key == "table") {
      load_.table = Dated(member);
      member.At([&] { return ParseTableRef(load_.table); });
    } else if (member.key == "input") {
      load_.inputs.clear();
      for (const Yaml& item : member.items())
        load_.inputs.push_back(item.At([&] { return Dated(item); }));
      load_.positions["input"] = member.position;
    } else if (member.key != "connection") {
      if (FindOption(Verb::kLoad, member.key).option == nullptr) {
        if (const std::string hint = Suggestion(member.key, own_keys); !hint.empty()) {
          throw UsageError(fmt::format("a load has no key {}", Quoted(member.key)), hint);
        }
      }
      ReadOption(member);
    }
  }

  void ReadOption(const Yaml& member) {
    const OptionInfo& option = *RequireOption(Verb::kLoad, member.key, Naming::kKey).option;
    if (SectionOf(option).group == OptionGroup::kCommand) {
      throw UsageError(fmt::format("--{} belongs on the command line", option.name));
    }
    load_.settings.Remove(option.name);
    load_.positions[std::string(option.name)] = member.position;
    for (const std::string& value : Values(option, member)) {
      load_.settings.Add(member.key, value, Naming::kKey);
    }
  }

  std::vector<std::string> Values(const OptionInfo& option, const Yaml& member) const {
    const bool is_list = member.kind == Yaml::Kind::kList;
    std::vector<std::string> values;
    if (is_list && member.children.empty()) return values;
    if (option.name == "schema" && is_list) return {Dump(ToJson(member))};
    if (option.name == "run-id" || option.name == "rejects") return {Dated(member)};
    if (option.name == "from-command") {
      // The shell puts the values in, so that none is ever read as a part of the command.
      CheckShellVariables(member.text());
      return {member.text()};
    }
    if (option.kind == OptionKind::kPairs && member.kind == Yaml::Kind::kMap) {
      for (const Yaml& pair : member.members()) {
        values.push_back(JoinPair(Substitute(pair.key), Substitute(pair.text())));
      }
      return values;
    }
    if (!option.repeats() && option.name != "partition-range") return {Substitute(member.text())};
    for (const Yaml& item : member.items()) values.push_back(Substitute(item.text()));
    return option.repeats() ? values : std::vector{Join(values, ",")};
  }

  std::string Dated(const Yaml& node) const {
    return Substitute(FormatMoment(node.text(), moment_));
  }

  const Yaml& root_;
  const std::tm& moment_;
  DescribedLoad load_;
};

std::vector<DescribedLoad> DescribeLoads(const Yaml& root, const std::tm& moment) {
  if (const Yaml* version = root.Find("version");
      version != nullptr && version->text() != kVersion) {
    throw version->Fault(fmt::format("this bqhaul reads job files of version {}, not {}", kVersion,
                                     Quoted(version->text())));
  }
  const std::vector<std::string> keys = {"version", "connections", "defaults", "loads"};
  for (const Yaml& member : root.members()) {
    if (std::ranges::find(keys, member.key) != keys.end()) continue;
    throw member.Fault(fmt::format("a job file has no key {}", Quoted(member.key)),
                       root.Find("in") != nullptr
                           ? "For an Embulk file: bqhaul run --embulk FILE"
                           : Suggestion(member.key, keys, "", "Its keys are: " + Join(keys, ", ")));
  }
  if (const Yaml* connections = root.Find("connections")) {
    LoadReader checker(root, moment);
    checker.reads_values = false;
    for (const Yaml& connection : connections->members()) checker.ReadConnection(connection);
  }
  std::vector<DescribedLoad> loads;
  for (const Yaml& load : root.Require("loads").items()) {
    loads.push_back(LoadReader(root, moment).Read(load));
  }
  if (loads.empty()) throw root.Require("loads").Fault("there are no loads");
  return loads;
}

// The line of the first option that the message names, or else of the load.
Position PlaceOf(const Error& error, const DescribedLoad& load) {
  for (const std::string& word : Split(error.message, ' ')) {
    const auto found =
        word.starts_with("--") ? load.positions.find(word.substr(2)) : load.positions.end();
    if (found != load.positions.end()) return found->second;
  }
  return load.position;
}

void CheckInputsExist(const DescribedLoad& load) {
  for (const std::string& input : load.inputs) {
    if (input == "-" || input.starts_with("gs://") ||
        input.find_first_of("*?[{") != std::string::npos || access(input.c_str(), F_OK) == 0) {
      continue;
    }
    throw Error(ErrorCode::kBadInput, fmt::format("there is no file or folder {}", Quoted(input)),
                "Paths start from the working folder.", load.positions.at("input"));
  }
}

Invocation Finish(const DescribedLoad& load, const Settings& command) {
  Invocation invocation{Settings(Verb::kLoad), load.inputs};
  invocation.arguments.push_back(load.table);
  invocation.settings.FillFrom(command);
  invocation.settings.FillFrom(load.settings);
  try {
    Settings settings = invocation.settings;
    settings.FillFromEnvironment();
    MakeConnection(settings);
    MakeLoadSpec(settings, load.inputs);
    ParseTableRef(load.table);
  } catch (Error& error) {
    if (error.position.file.empty()) error.position = PlaceOf(error, load);
    throw;
  }
  CheckInputsExist(load);
  return invocation;
}

}  // namespace

Json ToJson(const Yaml& yaml) {
  if (yaml.kind == Yaml::Kind::kNull) return nullptr;
  if (yaml.kind == Yaml::Kind::kText) return Substitute(yaml.text());
  Json json = yaml.kind == Yaml::Kind::kList ? Json::array() : Json::object();
  for (const Yaml& child : yaml.children) {
    (json.is_array() ? json.emplace_back() : json[child.key]) = ToJson(child);
  }
  return json;
}

JobFile ReadJobFile(const Invocation& run) {
  ExportSetValues(run.settings);
  const std::string& file = run.arguments.front();
  const std::string text = ReadSmallFile(file);
  const std::tm moment = MomentOf(run.settings);
  const std::vector<DescribedLoad> loads = run.settings.On("embulk")
                                               ? std::vector{DescribeEmbulkLoad(text, file, moment)}
                                               : DescribeLoads(ParseYaml(text, file), moment);
  JobFile job;
  for (const DescribedLoad& load : loads) {
    job.loads.push_back(Finish(load, run.settings));
    job.warnings.insert(job.warnings.end(), load.warnings.begin(), load.warnings.end());
  }
  return job;
}

}  // namespace bqhaul::cli
