#include "local/jobs.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/text.h"
#include "local/dialect.h"
#include "local/part_scan.h"
#include "local/rules.h"

namespace bqhaul {
namespace {

constexpr int kMostPartitionsInOneJob = 4000;

// Statements call the source s and the target t.
std::string Source(std::string_view column) { return "s." + DuckName(column); }
std::string Target(std::string_view column) { return "t." + DuckName(column); }

Table ExistingTable(Catalog& catalog, const TableRef& ref) {
  std::optional<Table> table = catalog.FindTable(ref);
  const std::string name = Printable(Describe(ref.whole()));
  if (!table) throw Refusal("notFound", "Not found: Table " + name);
  if (table->kind != "TABLE") throw Refusal("invalid", name + " is a view");
  if (!ref.partition.empty() && !table->layout.partitioned()) {
    throw Refusal("invalid", name + " is not partitioned");
  }
  return *std::move(table);
}

const char* DecoratorFormat(PartitionUnit unit) {
  constexpr const char* kFormats[] = {"%Y%m%d%H", "%Y%m%d", "%Y%m", "%Y"};
  return kFormats[static_cast<int>(unit)];
}

std::string PartitionColumn(const Layout& layout) {
  return IsByIngestionTime(layout) ? kPartitionTime : layout.partition_column();
}

// The decorator of the partition that holds `value`.
std::string PartitionOf(const Layout& layout, const std::string& value) {
  std::string inside;
  if (const auto* range = std::get_if<RangePartitioning>(&layout.partitioning)) {
    inside = fmt::format(
        "{0} >= {1} AND {0} < {2} THEN CAST({0} - (CAST({0} AS HUGEINT) - ({1})) % {3} AS VARCHAR)",
        value, range->start, range->end, range->interval);
  } else {
    inside = fmt::format("year({0}) BETWEEN 1960 AND 2159 THEN strftime({0}, '{1}')",
                         "CAST(" + value + " AS TIMESTAMP)",
                         DecoratorFormat(std::get<TimePartitioning>(layout.partitioning).unit));
  }
  return fmt::format("CASE WHEN {} IS NULL THEN '__NULL__' WHEN {} ELSE '__UNPARTITIONED__' END",
                     value, inside);
}

// The rows of a table, or of the partition that `ref` names, as FROM and WHERE clauses.
std::string RowsOf(const TableRef& ref, const Layout& layout) {
  if (ref.partition.empty()) return "FROM " + DuckTable(ref);
  return fmt::format("FROM {} WHERE {} = {}", DuckTable(ref),
                     PartitionOf(layout, DuckName(PartitionColumn(layout))),
                     DuckString(ref.partition));
}

// The value of each of the target's columns that gets one, for a new row.
class NewRow {
 public:
  NewRow(const Table& table, const Schema& given, const std::string& partition) {
    for (const Field& field : table.schema) {
      if (const Field* from = FindField(given, field.name)) {
        Set(field.name, DuckConversion(Source(from->name), *from, field));
      } else if (!field.default_value.empty()) {
        Set(field.name, fmt::format("CAST({} AS {})", DuckDefault(field), DuckType(field)));
      }
    }
    if (!IsByIngestionTime(table.layout)) return;
    const PartitionUnit unit = std::get<TimePartitioning>(table.layout.partitioning).unit;
    if (FindField(given, kPartitionTime) != nullptr && partition.empty()) {
      Set(kPartitionTime, Source(kPartitionTime));
    } else if (partition.empty()) {
      Set(kPartitionTime, fmt::format("date_trunc('{}', now())", UnitName(unit)));
    } else {
      Set(kPartitionTime,
          fmt::format("strptime({}, '{}')", DuckString(partition), DecoratorFormat(unit)));
    }
  }

  std::string names() const { return Join(names_, ", "); }
  std::string values() const { return Join(values_, ", "); }

  // The query for the partitions that the rows of `from` fall in.
  std::string Partitions(const Layout& layout, const std::string& from) const {
    const auto name = std::ranges::find_if(names_, [&](const std::string& quoted) {
      return EqualsIgnoringCase(quoted, DuckName(PartitionColumn(layout)));
    });
    const std::string value =
        name == names_.end() ? "NULL" : "(" + values_[name - names_.begin()] + ")";
    return fmt::format("SELECT DISTINCT {} FROM {} s", PartitionOf(layout, value), from);
  }

 private:
  void Set(std::string_view name, std::string value) {
    names_.push_back(DuckName(name));
    values_.push_back(std::move(value));
  }

  std::vector<std::string> names_;
  std::vector<std::string> values_;
};

void CheckPartitionCount(Catalog& catalog, const std::string& partitions) {
  const std::int64_t count =
      catalog.connection().QueryInteger("SELECT count(*) FROM (" + partitions + ")");
  if (count <= kMostPartitionsInOneJob) return;
  throw Refusal("resourcesExceeded",
                fmt::format("Too many partitions produced by one job: {}, and {} are allowed",
                            count, kMostPartitionsInOneJob));
}

// Gives the table its next definition, and writes the rows of `from` as `write` says.
std::int64_t WriteRows(Catalog& catalog, const TableRef& ref, Table table, const Table& after,
                       WriteDisposition write, const std::string& from, const Schema& given) {
  LocalConnection& connection = catalog.connection();
  const std::string old_rows = RowsOf(ref, table.layout);
  if (write == WriteDisposition::kEmpty &&
      connection.QueryInteger("SELECT count(*) " + old_rows) > 0) {
    throw Refusal("duplicate", "Already Exists: Table " + Printable(Describe(ref)));
  }
  if (write == WriteDisposition::kTruncate) {
    table.rows -= connection.QueryInteger("DELETE " + old_rows);
  }
  catalog.Redefine(table, after);

  const NewRow row(after, given, ref.partition);
  if (!ref.partition.empty()) {
    const std::vector<TextRow> others = connection.QueryText(
        fmt::format("FROM ({}) p(id) WHERE id != {} LIMIT 1", row.Partitions(after.layout, from),
                    DuckString(ref.partition)));
    if (!others.empty()) {
      throw Refusal("invalid", fmt::format("Some rows belong to the partition {} rather than to "
                                           "the destination partition {}",
                                           others[0][0].value(), ref.partition));
    }
  }
  return connection.QueryInteger(fmt::format("INSERT INTO {} ({}) SELECT {} FROM {} s",
                                             DuckTable(ref), row.names(), row.values(), from));
}

std::string Union(const std::vector<TableRef>& sources, const Layout& layout) {
  std::vector<std::string> selects;
  selects.reserve(sources.size());
  for (const TableRef& source : sources) selects.push_back(RowsOf(source, layout));
  // A chain of unions nests, and DuckDB limits how deep.
  while (selects.size() > 1) {
    std::vector<std::string> pairs;
    for (std::size_t i = 0; i < selects.size(); i += 2) {
      pairs.push_back(i + 1 == selects.size()
                          ? selects[i]
                          : fmt::format("({}) UNION ALL ({})", selects[i], selects[i + 1]));
    }
    selects = std::move(pairs);
  }
  return "(" + selects.at(0) + ")";
}

// The first of the sources, which must all be alike.
Table CommonDefinition(Catalog& catalog, const std::vector<TableRef>& sources) {
  const Table first = ExistingTable(catalog, sources.at(0));
  for (std::size_t i = 1; i < sources.size(); ++i) {
    const Table other = ExistingTable(catalog, sources[i]);
    CheckSameColumns(other, first);
    CheckSameLayout(other, first);
  }
  return first;
}

std::string FilterCondition(const ColumnFilter& filter) {
  const Field& column = filter.column;
  const auto compare = [&](const char* how, const std::optional<std::string>& bound) {
    if (!bound) return Target(column.name) + " IS NOT NULL";
    return DuckSortKey(column, Target(column.name)) + how +
           DuckSortKey(column, DuckLiteral(column, *bound));
  };
  std::vector<std::string> choices = {filter.or_null ? Target(column.name) + " IS NULL" : "false"};
  for (const ValueRange& range : filter.ranges) {
    choices.push_back(compare(" >= ", range.low) + " AND " + compare(" <= ", range.high));
  }
  return "(" + Join(choices, " OR ") + ")";
}

std::string KeyCondition(const MergeKey& key) {
  const std::string source = Source(key.column.name);
  std::string equal =
      Target(key.column.name) + (key.match_null ? " IS NOT DISTINCT FROM " : " = ") + source;
  // DuckDB's NaN equals itself.
  if (key.column.type != Type::kFloat64 || key.match_nan) return equal;
  return fmt::format("{} AND isnan({}) IS NOT true", equal, source);
}

// The last source row for each key, where there is a way to tell.
std::string MergeSource(const Merge& merge, const Layout& layout) {
  std::string rows = Union(merge.sources, layout);
  std::vector<std::string> order;
  if (merge.order_by) {
    order.push_back(DuckSortKey(*merge.order_by, Source(merge.order_by->name)) +
                    " DESC NULLS LAST");
  }
  const std::string place = Source(kShardColumn) + ", " + Source(kRowColumn);
  if (merge.ordered) order.push_back("(" + place + ") DESC");
  if (merge.keys.empty() || order.empty()) return rows;
  std::vector<std::string> keys;
  for (const MergeKey& key : merge.keys) keys.push_back(Source(key.column.name));
  return fmt::format("(FROM {} s QUALIFY row_number() OVER (PARTITION BY {} ORDER BY {}) = 1{})",
                     rows, Join(keys, ", "), Join(order, ", "),
                     merge.ordered ? " ORDER BY " + place : "");
}

void CheckPartitionFilter(const Table& target, const Merge& merge) {
  const bool reads_target = !merge.keys.empty() || merge.delete_all;
  if (!target.require_partition_filter || !reads_target ||
      std::ranges::any_of(merge.filters, [&](const ColumnFilter& filter) {
        return EqualsIgnoringCase(filter.column.name, PartitionColumn(target.layout));
      })) {
    return;
  }
  throw Refusal("invalidQuery",
                Printable(fmt::format("Cannot query over table {} without a filter over column {}",
                                      Describe(target.ref), PartitionColumn(target.layout))));
}

// Which source rows do what. Each is a condition on s, and on t if the row matches one.
struct MergeActions {
  std::string updates = "false";
  std::string deletes = "false";
  std::string inserts = "false";
};

MergeActions ActionsOf(const Merge& merge) {
  std::string current = "true";
  if (merge.order_by) {
    const std::string& name = merge.order_by->name;
    current = fmt::format("({} IS NULL OR {} >= {})", Target(name),
                          DuckSortKey(*merge.order_by, Source(name)),
                          DuckSortKey(*merge.order_by, Target(name)));
  }
  std::string marked = "false";
  if (merge.delete_when) {
    const Field& column = merge.delete_when->column;
    marked = fmt::format("({} IS NOT DISTINCT FROM {})", Source(column.name),
                         DuckLiteral(column, merge.delete_when->value));
  }
  MergeActions actions;
  actions.deletes = merge.matched == Merge::Matched::kDelete ? current : current + " AND " + marked;
  if (merge.matched == Merge::Matched::kUpdate) actions.updates = current + " AND NOT " + marked;
  if (merge.insert) actions.inserts = "NOT " + marked;
  return actions;
}

std::string Assignments(const Table& target, const Schema& given) {
  std::vector<std::string> assignments;
  for (const Field& from : given) {
    const Field* to = FindField(target.schema, from.name);
    if (to == nullptr) throw Refusal("invalidQuery", "Unrecognized name: " + Printable(from.name));
    assignments.push_back(DuckName(to->name) + " = " +
                          DuckConversion(Source(from.name), from, *to));
  }
  return Join(assignments, ", ");
}

}  // namespace

Json RunLocalLoad(Catalog& catalog, const LoadJob& job) {
  const TableRef& ref = job.destination;
  if (job.create && !catalog.FindTable(ref)) {
    const Table created{.ref = ref.whole(),
                        .schema = job.schema.value_or(Schema()),
                        .layout = job.layout,
                        .kms_key = job.kms_key};
    CheckDefinition(created);
    catalog.AddTable(created);
  }
  const Table table = ExistingTable(catalog, ref);
  const Schema given = job.schema.value_or(table.schema);
  Table after = table;
  after.schema = job.write == WriteDisposition::kTruncate && ref.partition.empty()
                     ? given
                     : SchemaAfterLoad(table.schema, given, job.evolve);
  CheckDefinition(after);

  const auto& part = std::get<Upload>(job.source);
  const PartScan scan = ScanPart(catalog.connection(), part, job.format, given);
  if (after.layout.partitioned()) {
    const NewRow row(after, scan.columns, ref.partition);
    CheckPartitionCount(catalog, row.Partitions(after.layout, scan.from));
  }
  const std::int64_t rows =
      WriteRows(catalog, ref, table, after, job.write, scan.from, scan.columns);
  return {{"load",
           {{"inputFiles", "1"},
            {"inputFileBytes", std::to_string(part.size)},
            {"outputRows", std::to_string(rows)},
            {"badRecords", "0"}}}};
}

Json RunLocalCopy(Catalog& catalog, const CopyJob& job) {
  constexpr std::size_t kMostSources = 1200;
  if (job.sources.size() > kMostSources) throw Refusal("invalid", "Too many source tables");
  const Table source = CommonDefinition(catalog, job.sources);
  const Table table = ExistingTable(catalog, job.destination);
  Table after = table;
  if (job.write == WriteDisposition::kTruncate && job.destination.partition.empty()) {
    after.schema = source.schema;
    after.primary_key = source.primary_key;
    after.foreign_keys = source.foreign_keys;
  }
  CheckSameColumns(source, after);
  // Rows with no partition may still go into today's.
  if (source.layout.partitioned() || !IsByIngestionTime(table.layout) ||
      source.layout.clustering != table.layout.clustering) {
    CheckSameLayout(source, table);
  }
  Schema given = source.schema;
  if (IsByIngestionTime(source.layout)) given.push_back({kPartitionTime, Type::kTimestamp});
  const std::int64_t rows = WriteRows(catalog, job.destination, table, after, job.write,
                                      Union(job.sources, source.layout), given);
  return {{"copy", {{"copiedRows", std::to_string(rows)}}}};
}

Json RunLocalMerge(Catalog& catalog, const Merge& merge) {
  LocalConnection& connection = catalog.connection();
  const Table target = ExistingTable(catalog, merge.target);
  CheckPartitionFilter(target, merge);
  const std::string table = DuckTable(target.ref) + " t";
  const std::string source = MergeSource(merge, CommonDefinition(catalog, merge.sources).layout);
  const MergeActions actions = ActionsOf(merge);
  std::vector<std::string> conditions = {"true"};
  for (const ColumnFilter& filter : merge.filters) conditions.push_back(FilterCondition(filter));
  for (const MergeKey& key : merge.keys) conditions.push_back(KeyCondition(key));
  const std::string on = Join(conditions, " AND ");

  std::int64_t updated = 0;
  std::int64_t deleted = 0;
  std::string clauses;
  if (merge.delete_all) {
    deleted = connection.QueryInteger(fmt::format("DELETE FROM {} WHERE {}", table, on));
  }
  if (!merge.keys.empty()) {
    const std::string pairs = fmt::format("FROM {} JOIN {} s ON {} WHERE ", table, source, on);
    // rowid could be hidden by a column of that name, so rows are told apart by a number of ours.
    const std::string numbered = fmt::format(
        "FROM (SELECT *, row_number() OVER () AS \"row.\" FROM {}) t JOIN {} s ON {} WHERE ", table,
        source, on);
    const auto count = [&](const std::string& condition) {
      return connection.QueryInteger("SELECT count(DISTINCT t.\"row.\") " + numbered + condition);
    };
    deleted = count(actions.deletes);
    clauses = fmt::format(" WHEN MATCHED AND {} THEN DELETE", actions.deletes);
    if (merge.matched == Merge::Matched::kUpdate) {
      updated = count(actions.updates);
      if (connection.QueryInteger("SELECT count(*) " + pairs + actions.updates) > updated) {
        throw Refusal("invalidQuery",
                      "UPDATE/MERGE must match at most one source row for each target row");
      }
      clauses += fmt::format(" WHEN MATCHED AND {} THEN UPDATE SET {}", actions.updates,
                             Assignments(target, merge.columns));
    }
  }

  std::int64_t changed = 0;
  if (merge.insert) {
    const NewRow row(target, merge.columns, merge.target.partition);
    if (target.layout.partitioned()) {
      CheckPartitionCount(catalog, row.Partitions(target.layout, source));
    }
    clauses += fmt::format(" WHEN NOT MATCHED AND {} THEN INSERT ({}) VALUES ({})", actions.inserts,
                           row.names(), row.values());
    if (merge.keys.empty()) {
      changed = connection.QueryInteger(
          fmt::format("INSERT INTO {} ({}) SELECT {} FROM {} s WHERE {}", DuckTable(target.ref),
                      row.names(), row.values(), source, actions.inserts));
    }
  }
  if (!merge.keys.empty()) {
    changed = connection.QueryInteger(
        fmt::format("MERGE INTO {} USING {} s ON {}{}", table, source, on, clauses));
    changed -= updated + deleted;
  }
  catalog.Redefine(target, target);
  return {{"query",
           {{"statementType", "MERGE"},
            {"numDmlAffectedRows", std::to_string(changed + updated + deleted)},
            {"dmlStats",
             {{"insertedRowCount", std::to_string(changed)},
              {"updatedRowCount", std::to_string(updated)},
              {"deletedRowCount", std::to_string(deleted)}}}}}};
}

}  // namespace bqhaul
