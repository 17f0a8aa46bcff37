#include "conform/naming.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "conform/names.h"
#include "core/text.h"

namespace bqhaul {
namespace {

struct Candidate {
  const ColumnProfile* column;
  std::string name;
  bool alias = false;
};

// Of the columns that share a row and a name, the one with the greatest claim keeps it: one that
// has it unchanged beats one that was renamed or cleaned into it.
int Claim(const Candidate& candidate, const KnownColumn& parent) {
  const std::string& own = candidate.column->name.text;
  if (candidate.alias || candidate.column->name.occurrence > 0) return 0;
  if (Known::FindRename(parent, own) != nullptr) return 2;
  if (own == parent.Member(own).field.name) return 4;
  return own == candidate.name ? 3 : 1;
}

}  // namespace

MemberNames NameMembers(std::span<const ColumnProfile* const> parents,
                        const KnownColumn& known_parent, const Known& known) {
  std::vector<Candidate> candidates;
  std::set<std::string> taken;
  for (const ColumnProfile* parent : parents) {
    for (const ColumnProfile& column : parent->members) {
      if (column.origin == Origin::kLineEnd && column.filled == column.empty) continue;
      Candidate candidate{&column, known.NameFor(known_parent, column.name.text)};
      if (candidate.name.empty()) {
        candidate = {&column, "column_" + std::to_string(&column - parent->members.data() + 1),
                     true};
      }
      candidates.push_back(std::move(candidate));
    }
  }
  std::ranges::stable_partition(
      candidates, [](const Candidate& each) { return each.column->origin != Origin::kPath; });

  // A made-up name is always its column's own, and gives way to one that the input has.
  std::unordered_map<std::string, const Candidate*> keepers;
  for (const Candidate& candidate : candidates) {
    taken.insert(Lower(candidate.name));
    if (!candidate.column->clashes && !candidate.alias) continue;
    const Candidate*& keeper = keepers[Lower(candidate.name)];
    if (keeper == nullptr || Claim(candidate, known_parent) > Claim(*keeper, known_parent))
      keeper = &candidate;
  }
  for (const Candidate& candidate : candidates) {
    const auto keeper = keepers.find(Lower(candidate.name));
    const bool same_file = keeper != keepers.end() &&
                           keeper->second->column->first_file == candidate.column->first_file;
    if (same_file && keeper->second->alias && !candidate.alias) keeper->second = &candidate;
  }

  MemberNames naming;
  std::unordered_map<std::string, std::size_t> places;
  std::unordered_map<std::string, int> last_numbers;
  for (const Candidate& candidate : candidates) {
    std::string name = candidate.name;
    const auto keeper = keepers.find(Lower(name));
    const bool gives_way = (candidate.column->clashes || candidate.alias) &&
                           keeper->second->column->name != candidate.column->name;
    if (gives_way) {
      int& number = last_numbers.try_emplace(Lower(name), 1).first->second;
      do {
        name = NumberedName(candidate.name, ++number);
      } while (!taken.insert(Lower(name)).second);
    }
    if (gives_way || candidate.alias)
      name = naming.aliases.try_emplace(candidate.column->name, name).first->second;
    const auto [place, added] = places.try_emplace(Lower(name), naming.columns.size());
    if (added) naming.columns.push_back({name});
    naming.columns[place->second].sources.push_back(candidate.column);
  }
  return naming;
}

}  // namespace bqhaul
