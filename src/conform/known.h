// All that is known of the columns before the input is read, as one tree: the destination's word
// and the options', each in its rank.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "conform/shape.h"
#include "spec/input_spec.h"
#include "values/profile.h"

namespace bqhaul {

struct KnownColumn {
  Field field;               // Without its `fields`.
  bool typed = false;        // Otherwise only the options below are known.
  bool listed = false;       // The table has it, whether or not the input does.
  bool welcome = false;      // It is read even if its parent is closed.
  bool closed = false;       // It has no members but the listed and the welcome.
  bool relaxes = false;      // REQUIRED gives way to a NULL.
  std::optional<Mode> mode;  // Of --column-mode.
  const ColumnSpec* options = nullptr;

  std::vector<KnownColumn> members;
  std::unordered_map<std::string, std::size_t> places;  // Of the members, by lower-case name.
  // For members, by the input's name: the new name and the option that gave it.
  std::vector<std::pair<Rename, const Rename*>> renames;

  // Something of which nothing is known, if there is no such member.
  const KnownColumn& Member(std::string_view name) const;
};

// Schemas that only the input's own files can give.
struct SchemasFromFiles {
  Schema reference;  // Of --reference-schema.
  Schema hive_keys;
};

class Known {
 public:
  // `spec` must outlive it.
  Known(const InputSpec& spec, KnownColumns destination, const SchemasFromFiles& from_files);
  Known(const Known&) = delete;
  Known& operator=(const Known&) = delete;

  const InputSpec& spec() const { return spec_; }
  const KnownColumns& destination() const { return destination_; }
  const KnownColumn& root() const { return root_; }

  // The columns that a file with no header is taken to have.
  const Schema& by_position() const { return by_position_; }

  // What a member of `parent` is called, unless that name is taken. Empty if it has no name to
  // give.
  std::string NameFor(const KnownColumn& parent, std::string_view input_name) const;
  static const std::pair<Rename, const Rename*>* FindRename(const KnownColumn& parent,
                                                            std::string_view input_name);

  SpellingRules RulesFor(const KnownColumn& column) const;

 private:
  std::vector<KnownColumn*> Reach(const std::string& path);
  void AddOptions(const ColumnSpec& options);
  void AddRename(const Rename& rename);

  const InputSpec& spec_;
  KnownColumns destination_;
  KnownColumn root_;
  Schema by_position_;
};

}  // namespace bqhaul
