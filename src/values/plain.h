// The fast path: whole columns of values in their commonest spellings. Whatever it passes over
// goes through number.h and moment.h, which are its twins in the tests.
#pragma once

#include <cstdint>
#include <span>

#include "core/buffer.h"
#include "core/schema.h"
#include "values/batch.h"
#include "values/profile.h"
#include "values/raw.h"

namespace bqhaul {

// Adds a slot to `out` for each cell of a text format. Plain for
//   BOOL: true, false      INT64: -12      FLOAT64: -12.5, if a double holds it
//   DATE: 2024-03-31       TIME: 10:00:00.5
//   DATETIME: 2024-03-31 10:00:00.5, or with a T      TIMESTAMP: the same with Z or an offset.
// The slots of the other cells are left NULL and listed in `reading.others`.
void ReadPlain(Type type, std::span<const Cell> cells, Column& out, PlainReading& reading);

// Adds every cell as text, as it is. If some cell is an object, an array or a word, adds nothing
// and returns false.
bool CopyText(std::span<const Cell> cells, Column& out);

}  // namespace bqhaul
