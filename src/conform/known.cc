#include "conform/known.h"

#include <algorithm>

#include "conform/names.h"
#include "core/text.h"
#include "values/zone.h"

namespace bqhaul {
namespace {

KnownColumn& Place(KnownColumn& parent, const std::string& name) {
  const auto [place, added] = parent.places.try_emplace(Lower(name), parent.members.size());
  if (added) parent.members.emplace_back().field.name = name;
  return parent.members[place->second];
}

// How one schema is laid over what is known so far.
struct Layer {
  bool lists = false;      // Its columns are the table's.
  bool closes = false;     // No others are.
  bool overrides = false;  // Its types beat those that are there.
  bool relaxes = false;
};

void SetType(const Field& from, Field& to) {
  to.type = from.type;
  to.range_element = from.range_element;
  to.precision = from.precision;
  to.scale = from.scale;
  to.max_length = from.max_length;
}

void Lay(const Schema& schema, const Layer& layer, KnownColumn& parent);

void Lay(const Field& field, const Layer& layer, KnownColumn& column) {
  if (!column.typed) {
    const std::string name = column.field.name;
    column.field = field;
    column.field.name = name;
    column.field.fields.clear();
    column.typed = true;
    column.relaxes = layer.relaxes;
  } else if (layer.overrides) {
    if (field.type != column.field.type || field.precision || field.max_length ||
        field.type == Type::kRange) {
      SetType(field, column.field);
    }
    if (field.mode != Mode::kNullable || column.field.repeated()) column.field.mode = field.mode;
    if (!field.description.empty()) column.field.description = field.description;
  }
  column.listed = column.listed || layer.lists;
  if (column.field.type == Type::kRecord) Lay(field.fields, layer, column);
}

void Lay(const Schema& schema, const Layer& layer, KnownColumn& parent) {
  for (const Field& field : schema) Lay(field, layer, Place(parent, field.name));
  parent.closed = parent.closed || (layer.closes && !schema.empty());
}

Schema WithCleanNames(Schema schema, NameRule rule) {
  for (Field& field : schema) {
    if (std::string clean = CleanName(field.name, rule); !clean.empty()) field.name = clean;
    field.fields = WithCleanNames(std::move(field.fields), rule);
  }
  return schema;
}

}  // namespace

const KnownColumn& KnownColumn::Member(std::string_view name) const {
  static const KnownColumn nothing;
  const auto found = places.empty() ? places.end() : places.find(Lower(name));
  return found == places.end() ? nothing : members[found->second];
}

Known::Known(const InputSpec& spec, KnownColumns destination, const SchemasFromFiles& from_files)
    : spec_(spec), destination_(std::move(destination)) {
  const bool fixed = !destination_.evolve;
  const bool has_table = !destination_.table.empty();
  Lay(destination_.table, {.lists = true, .closes = fixed, .relaxes = !fixed}, root_);
  if (spec.schema) Lay(*spec.schema, {.lists = true, .closes = fixed, .overrides = true}, root_);
  Lay(destination_.template_table, {.lists = root_.members.empty()}, root_);
  const bool reference_leads = root_.members.empty();
  Lay(WithCleanNames(from_files.reference, spec.column_names),
      {.lists = reference_leads, .closes = reference_leads && fixed}, root_);
  Lay(from_files.hive_keys, {}, root_);
  by_position_ = spec.schema ? *spec.schema
                 : has_table ? destination_.table
                             : destination_.template_table;

  for (const std::string& name : destination_.extra) Place(root_, name).welcome = true;
  for (const ColumnSpec& options : spec.columns) AddOptions(options);
  for (const Rename& rename : spec.renames) AddRename(rename);
  for (const std::string& format : {spec.date_format, spec.timestamp_format}) {
    if (!format.empty()) CheckMomentFormat(format);
  }
  const Zone checked(spec.time_zone);
}

// A name with dots may be a path into records, or the input's spelling of one flat name.
std::vector<KnownColumn*> Known::Reach(const std::string& path) {
  const auto step = [&](KnownColumn& parent, const std::string& name) -> KnownColumn& {
    const bool renamed_to = std::ranges::count(spec_.renames, name, &Rename::to) > 0;
    const std::string clean = CleanName(name, spec_.column_names);
    const bool as_is = renamed_to || clean.empty() || parent.places.contains(Lower(name));
    return Place(parent, as_is ? name : clean);
  };
  const std::vector<std::string> names = Split(path, '.');
  if (names.size() == 1) return {&step(root_, path)};
  const bool surely_nested = root_.Member(names[0]).field.type == Type::kRecord;
  if (!surely_nested) step(root_, path);  // First, since a new member moves the others.
  KnownColumn* nested = &root_;
  for (const std::string& name : names) nested = &step(*nested, name);
  if (surely_nested) return {nested};
  return {nested, &step(root_, path)};
}

void Known::AddOptions(const ColumnSpec& options) {
  const Zone checked(options.time_zone);
  for (KnownColumn* column : Reach(options.name)) {
    column->options = &options;
    if (options.type) {
      Field type = *options.type;
      if (column->typed && !options.mode) type.mode = column->field.mode;
      const bool listed = column->listed;
      Lay(type, {.lists = true, .closes = !destination_.evolve, .overrides = true}, *column);
      column->listed = listed;
    }
    column->mode = options.mode;
    // Into STRING, the format is one to write by.
    if (!options.format.empty() && !(column->typed && column->field.type == Type::kString)) {
      CheckMomentFormat(options.format);
    }
  }
}

void Known::AddRename(const Rename& rename) {
  root_.renames.emplace_back(rename, &rename);
  const std::size_t dot = rename.from.rfind('.');
  if (dot == std::string::npos || dot == 0) return;
  const Rename inner{rename.from.substr(dot + 1), rename.to.substr(rename.to.rfind('.') + 1)};
  Reach(rename.from.substr(0, dot)).front()->renames.emplace_back(inner, &rename);
}

const std::pair<Rename, const Rename*>* Known::FindRename(const KnownColumn& parent,
                                                          std::string_view input_name) {
  const std::pair<Rename, const Rename*>* found = nullptr;
  for (const auto& rename : parent.renames) {
    if (rename.first.from == input_name) return &rename;
    if (EqualsIgnoringCase(rename.first.from, input_name)) found = &rename;
  }
  return found;
}

std::string Known::NameFor(const KnownColumn& parent, std::string_view input_name) const {
  if (const auto* rename = FindRename(parent, input_name)) return rename->first.to;
  const KnownColumn& same = parent.Member(input_name);
  if (same.listed || same.welcome) return std::string(input_name);
  return CleanName(input_name, spec_.column_names);
}

SpellingRules Known::RulesFor(const KnownColumn& column) const {
  SpellingRules rules;
  if (spec_.decimal_separator) {
    rules.separator = spec_.decimal_separator == ',' ? Separator::kComma : Separator::kPoint;
  }
  const std::string own = column.options != nullptr ? column.options->format : "";
  for (const std::string& format : {own, spec_.timestamp_format, spec_.date_format}) {
    // Every integer is some count of seconds, so that says nothing about a column's type.
    const bool telling = column.typed || format == own || format.find("%s") == std::string::npos;
    if (!format.empty() && telling) rules.formats.push_back(format);
  }
  return rules;
}

}  // namespace bqhaul
