#include "values/native.h"

#include "values/format.h"
#include "values/json_text.h"

namespace bqhaul {
namespace {

using Kind = NativeType::Kind;

// `depth` counts the records above.
Field Declare(const NativeType& type, int depth) {
  const NativeType& element = type.kind == Kind::kList ? type.children[0] : type;
  Field field{.name = type.name, .type = Type::kJson};
  if (element.kind == Kind::kList) return field;
  if (element.kind == Kind::kRecord && (element.children.empty() || depth == kMaxRecordDepth)) {
    return field;
  }
  field.type = element.type;
  field.range_element = element.range_element;
  field.mode = type.kind == Kind::kList ? Mode::kRepeated : Mode::kNullable;
  for (const NativeType& member : element.children) {
    field.fields.push_back(Declare(member, depth + 1));
  }
  return field;
}

void PrepareColumn(RawColumn& column, const NativeType& type) {
  column.name = type.name;
  column.cells.Clear();
  column.element_ends.Clear();
  column.members.resize(type.kind == Kind::kRecord ? type.children.size() : 0);
  column.elements.resize(type.kind == Kind::kList ? 1 : 0);
  std::vector<RawColumn>& children = type.kind == Kind::kList ? column.elements : column.members;
  for (std::size_t i = 0; i < children.size(); ++i) PrepareColumn(children[i], type.children[i]);
}

void AppendJson(const RawColumn& column, std::size_t index, const NativeType& type, Bytes& out) {
  const Cell& cell = column.cells[index];
  if (cell.null()) {
    out.Append("null");
  } else if (type.kind == Kind::kList) {
    const std::size_t first = index == 0 ? 0 : column.element_ends[index - 1];
    out.Add('[');
    for (std::size_t i = first; i < column.element_ends[index]; ++i) {
      if (i > first) out.Add(',');
      AppendJson(column.elements[0], i, type.children[0], out);
    }
    out.Add(']');
  } else if (type.kind == Kind::kRecord) {
    out.Add('{');
    for (std::size_t i = 0; i < type.children.size(); ++i) {
      if (i > 0) out.Add(',');
      AppendJsonString(type.children[i].name, out);
      out.Add(':');
      AppendJson(column.members[i], index, type.children[i], out);
    }
    out.Add('}');
  } else if (cell.kind == CellKind::kWord) {
    AppendJsonWord(type.type, cell.word, out);
  } else {
    AppendJsonText(type.type, cell.text(), out);
  }
}

void FoldIntoJson(RawColumn& column, const NativeType& type, TextArena& arena) {
  Bytes text;
  for (std::size_t i = 0; i < column.cells.size(); ++i) {
    if (column.cells[i].null()) continue;
    text.Clear();
    AppendJson(column, i, type, text);
    column.cells[i] = Cell::Of(CellKind::kText, arena.Keep(text.view()));
  }
  column.members.clear();
  column.elements.clear();
  column.element_ends.Clear();
}

void SettleColumn(RawColumn& column, const NativeType& type, const Field& field, TextArena& arena) {
  column.declared = &field;
  if (type.kind == Kind::kScalar) return;
  if (field.type == Type::kJson && !field.repeated()) {
    FoldIntoJson(column, type, arena);
  } else if (type.kind == Kind::kList) {
    SettleColumn(column.elements[0], type.children[0], field, arena);
  } else {
    for (std::size_t i = 0; i < field.fields.size(); ++i) {
      SettleColumn(column.members[i], type.children[i], field.fields[i], arena);
    }
  }
}

}  // namespace

NativeType NativeType::Record(std::vector<NativeType> members) {
  return {.kind = Kind::kRecord, .children = std::move(members)};
}

NativeType NativeType::List(NativeType element) {
  NativeType list{.kind = Kind::kList};
  element.name.clear();
  list.children.push_back(std::move(element));
  return list;
}

NativeType NativeType::Map(NativeType key, NativeType value) {
  NativeType entry = Record({});
  entry.children.emplace_back(std::move(key)).name = "key";
  entry.children.emplace_back(std::move(value)).name = "value";
  return List(std::move(entry));
}

NativeSchema::NativeSchema(std::vector<NativeType> columns) : columns_(std::move(columns)) {
  for (const NativeType& column : columns_) declared_.push_back(Declare(column, 0));
}

void NativeSchema::Prepare(RawRows& rows) const {
  rows.count = 0;
  rows.lines.Clear();
  rows.unreadable.clear();
  rows.columns.resize(columns_.size());
  for (std::size_t i = 0; i < columns_.size(); ++i) PrepareColumn(rows.columns[i], columns_[i]);
}

void NativeSchema::Settle(RawRows& rows, TextArena& arena) const {
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    SettleColumn(rows.columns[i], columns_[i], declared_[i], arena);
  }
}

}  // namespace bqhaul
