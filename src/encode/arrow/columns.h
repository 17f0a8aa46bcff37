// Our columns as Arrow's.
#pragma once

#include <memory>

#include "values/batch.h"

namespace arrow {
class ArrayBuilder;
class Schema;
}  // namespace arrow

namespace bqhaul {

std::shared_ptr<arrow::Schema> ArrowSchemaOf(const Schema& schema);

// Adds the rows from `first` up to `last` to a builder of the field's Arrow type.
void AppendArrowRows(const Field& field, const Column& column, std::size_t first, std::size_t last,
                     arrow::ArrayBuilder& builder);

}  // namespace bqhaul
