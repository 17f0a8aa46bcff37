#include "plan/statements.h"

#include <fmt/format.h>

#include "core/error.h"
#include "core/text.h"
#include "plan/facts.h"
#include "warehouse/partitions.h"
#include "warehouse/sql.h"

namespace bqhaul {
namespace {

constexpr std::size_t kLongestStatement = 1'024'000;

// Every column is qualified, since a bare name that is also a table's means the whole row.
std::string Source(const Field& column) { return "_s." + SqlName(column.name); }
std::string Target(const Field& column) { return "_t." + SqlName(column.name); }
std::string Bare(const Field& column) { return SqlName(column.name); }

template <typename Items, typename Spell>
std::string List(const Items& items, Spell spell, std::string_view separator = ", ") {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const auto& item : items) texts.push_back(spell(item));
  return Join(texts, separator);
}

std::string Union(std::span<const TableRef> sources) {
  if (sources.size() == 1) return SqlTable(sources.front());
  const auto select = [](const TableRef& ref) { return "SELECT * FROM " + SqlTable(ref); };
  return "(" + List(sources, select, "\n    UNION ALL ") + ")";
}

// PARTITION BY takes no FLOAT64. Seventeen digits tell any two apart, and -0 equals 0.
std::string Grouping(const MergeKey& key) {
  if (key.column.type != Type::kFloat64) return Source(key.column);
  return fmt::format(
      "CASE WHEN {0} = 0 THEN '0' WHEN IS_NAN({0}) THEN 'NaN' ELSE FORMAT('%.17g', {0}) END",
      Source(key.column));
}

std::string LastOfEachKey(const Merge& merge) {
  std::vector<std::string> order;
  // NULL is least, so it comes last.
  if (merge.order_by) order.push_back(Source(*merge.order_by) + " DESC");
  if (merge.ordered)
    order.push_back(fmt::format("_s.{} DESC, _s.{} DESC", kShardColumn, kRowColumn));
  if (order.empty()) return Union(merge.sources);
  return fmt::format(
      "(\n  SELECT * FROM {} AS _s\n  WHERE TRUE\n"
      "  QUALIFY ROW_NUMBER() OVER (PARTITION BY {} ORDER BY {}) = 1\n)",
      Union(merge.sources), List(merge.keys, Grouping), Join(order, ", "));
}

std::string KeyMatch(const MergeKey& key) {
  const std::string target = Target(key.column);
  const std::string source = Source(key.column);
  std::string match = target + " = " + source;
  if (key.match_null) match += fmt::format(" OR ({} IS NULL AND {} IS NULL)", target, source);
  if (key.match_nan) match += fmt::format(" OR (IS_NAN({}) AND IS_NAN({}))", target, source);
  return key.match_null || key.match_nan ? "(" + match + ")" : match;
}

std::string AndFilters(const Merge& merge) {
  return List(merge.filters, [](auto& filter) { return "\n  AND " + SqlFilter(filter, "_t"); }, "");
}

// In the order of ORDER BY: NULL, then NaN, then the rest.
std::string AndNotOlder(const Merge& merge) {
  if (!merge.order_by) return {};
  const std::string target = Target(*merge.order_by);
  const std::string source = Source(*merge.order_by);
  const std::string nan = merge.order_by->type == Type::kFloat64
                              ? fmt::format(" OR (IS_NAN({}) AND {} IS NOT NULL)", target, source)
                              : "";
  return fmt::format(" AND ({0} IS NULL OR {1} >= {0}{2})", target, source, nan);
}

std::string InsertClause(const Merge& merge) {
  return fmt::format("INSERT ({})\n  VALUES ({})", List(merge.columns, Bare),
                     List(merge.columns, Source));
}

std::string KeyedMerge(const Merge& merge) {
  std::string sql =
      fmt::format("MERGE {} AS _t\nUSING {} AS _s\nON {}{}", SqlTable(merge.target),
                  LastOfEachKey(merge), List(merge.keys, KeyMatch, "\n  AND "), AndFilters(merge));
  std::string unless_deleted;
  if (const auto& marker = merge.delete_when) {
    const std::string marked =
        Source(marker->column) + " = " + SqlLiteral(marker->column, marker->value);
    sql += fmt::format("\nWHEN MATCHED AND {}{} THEN DELETE", marked, AndNotOlder(merge));
    unless_deleted = fmt::format(" AND ({}) IS NOT TRUE", marked);
  }
  const auto assign = [](const Field& column) { return Bare(column) + " = " + Source(column); };
  sql += fmt::format("\nWHEN MATCHED{} THEN {}", AndNotOlder(merge),
                     merge.matched == Merge::Matched::kDelete
                         ? "DELETE"
                         : "UPDATE SET " + List(merge.columns, assign));
  if (merge.insert)
    sql += fmt::format("\nWHEN NOT MATCHED{} THEN {}", unless_deleted, InsertClause(merge));
  return sql;
}

std::string UnkeyedMerge(const Merge& merge) {
  if (!merge.delete_all) {
    return fmt::format("INSERT INTO {} ({})\nSELECT {}\nFROM {} AS _s", SqlTable(merge.target),
                       List(merge.columns, Bare), List(merge.columns, Source),
                       Union(merge.sources));
  }
  return fmt::format(
      "MERGE {} AS _t\nUSING {} AS _s\nON FALSE\nWHEN NOT MATCHED BY SOURCE{} THEN DELETE{}",
      SqlTable(merge.target), Union(merge.sources), AndFilters(merge),
      merge.insert ? "\nWHEN NOT MATCHED THEN " + InsertClause(merge) : "");
}

std::string AsText(const std::string& value) { return "CAST(" + value + " AS STRING)"; }

std::string Answer(Type type, const std::string& value) {
  switch (type) {
    case Type::kBool:
      return AsText("CAST(" + value + " AS INT64)");
    case Type::kDate:
      return AsText("UNIX_DATE(" + value + ")");
    case Type::kDatetime:
      return AsText("UNIX_MICROS(TIMESTAMP(" + value + "))");
    case Type::kTimestamp:
      return AsText("UNIX_MICROS(" + value + ")");
    default:
      return AsText(value);
  }
}

}  // namespace

std::string MergeSql(const Merge& merge) {
  std::string sql = merge.keys.empty() ? UnkeyedMerge(merge) : KeyedMerge(merge);
  if (CountCharacters(sql) > kLongestStatement) {
    throw UsageError("the MERGE would be longer than the 1 MB that BigQuery takes",
                     "Load fewer columns or partitions at a time.");
  }
  return sql;
}

std::string KeySurveySql(const Merge& merge, const Layout& layout,
                         std::span<const TableRef> sources) {
  std::vector<std::string> answers = {AsText("COUNTIF(_s._bqhaul_rank > 1)")};
  for (const MergeKey& key : merge.keys) {
    const std::string value = Source(key.column);
    answers.push_back(AsText("COUNTIF(" + value + " IS NULL)"));
    answers.push_back(key.column.type == Type::kFloat64 ? AsText("COUNTIF(IS_NAN(" + value + "))")
                                                        : "'0'");
    for (const std::string extreme : {"MIN(", "MAX("}) {
      answers.push_back(GetsBounds(key.column, layout)
                            ? Answer(key.column.type, extreme + value + ")")
                            : AsText("NULL"));
    }
  }
  return fmt::format(
      "SELECT {}\nFROM (SELECT {}, ROW_NUMBER() OVER (PARTITION BY {}) AS _bqhaul_rank FROM {} AS "
      "_s) AS _s",
      Join(answers, ", "), List(merge.keys, [](auto& key) { return Source(key.column); }),
      List(merge.keys, Grouping), Union(sources));
}

std::string PartitionSurveySql(const Table& table, std::span<const TableRef> sources) {
  const Field column = Partitions(table).column();
  const std::string value = Source(column);
  std::string partition;
  if (const auto* range = std::get_if<RangePartitioning>(&table.layout.partitioning)) {
    partition = fmt::format("IF({0} < {1} OR {0} >= {2}, -1, DIV({0} - ({1}), {3}))", value,
                            range->start, range->end, range->interval);
  } else {
    partition = fmt::format("{}_TRUNC({}, {})", TypeName(column.type), value,
                            UnitName(std::get<TimePartitioning>(table.layout.partitioning).unit));
  }
  return fmt::format("SELECT {}, {}\nFROM {} AS _s\nGROUP BY {}",
                     Answer(column.type, "MIN(" + value + ")"), AsText("COUNT(*)"), Union(sources),
                     partition);
}

}  // namespace bqhaul
