#include "values/batch.h"

namespace bqhaul {
namespace {

void AddNullSlots(Column& column, const Field& field, std::size_t count) {
  column.valid.Fill(count, 0);
  if (field.type != Type::kRecord) column.words.Fill(count, 0);
  for (std::size_t i = 0; i < field.fields.size(); ++i) {
    AddNullRows(column.children[i], field.fields[i], count);
  }
}

}  // namespace

void Reset(Column& column, const Field& field) {
  column.valid.Clear();
  column.words.Clear();
  column.text.Clear();
  column.list_ends.Clear();
  column.children.resize(field.fields.size());
  for (std::size_t i = 0; i < field.fields.size(); ++i) Reset(column.children[i], field.fields[i]);
}

void Reset(Batch& batch, const Schema& schema) {
  batch.rows = 0;
  batch.columns.resize(schema.size());
  for (std::size_t i = 0; i < schema.size(); ++i) Reset(batch.columns[i], schema[i]);
}

void AddNullRows(Column& column, const Field& field, std::size_t count) {
  if (field.repeated()) {
    column.list_ends.Fill(count, static_cast<std::uint32_t>(column.slots()));
  } else {
    AddNullSlots(column, field, count);
  }
}

void CopySlot(const Column& from, std::size_t slot, const Field& field, Column& to) {
  if (from.IsNull(slot)) {
    AddNullSlots(to, field, 1);
  } else if (field.type == Type::kRecord) {
    to.AddRecord();
    for (std::size_t i = 0; i < field.fields.size(); ++i) {
      CopyRow(from.children[i], slot, field.fields[i], to.children[i]);
    }
  } else if (IsWord(field.type)) {
    to.AddWord(from.words[slot]);
  } else {
    to.AddText(from.Text(slot));
  }
}

void CopyRow(const Column& from, std::size_t row, const Field& field, Column& to) {
  if (!field.repeated()) {
    CopySlot(from, row, field, to);
    return;
  }
  for (std::size_t slot = from.ListBegin(row); slot < from.ListEnd(row); ++slot) {
    CopySlot(from, slot, field, to);
  }
  to.EndList();
}

}  // namespace bqhaul
