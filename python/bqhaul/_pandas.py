"""A pandas frame as Arrow batches, a slice at a time: pandas' own stream copies the whole frame first."""

import contextlib
import datetime
import uuid
from collections.abc import Iterator
from typing import Any

import numpy
import pandas
import pyarrow

from bqhaul._errors import InputError, Position

_SLICE_CELLS = 1 << 20

# Among values of another sort, pyarrow changes these silently: True becomes 1.0, and a time of day is dropped.
_SORTS: list[Any] = [bool | numpy.bool_, str, bytes, datetime.datetime, datetime.date, uuid.UUID, object]


@contextlib.contextmanager
def _converting(column: str) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OverflowError, UnicodeError) as problem:
        hint = "Give the frame's column one type, as with astype('string')."
        raise InputError(str(problem), hint, Position(column=column)) from problem


def _typed(name: str, column: Any) -> tuple[Any, pyarrow.DataType]:
    """The column, and a type that holds for all its slices."""
    # Arrow would hold a period as its number.
    if isinstance(column.dtype, pandas.PeriodDtype):
        column = column.astype("string")
    if column.dtype != object:
        return column, _convert(name, column.iloc[:0]).type
    values = column.dropna().to_numpy()
    kinds = set(map(type, values))
    sorts = {next(sort for sort in _SORTS if issubclass(kind, sort)) for kind in kinds}
    with _converting(name):
        if len(sorts) > 1:
            raise pyarrow.ArrowInvalid("it mixes " + ", ".join(sorted(kind.__name__ for kind in kinds)))
        if sorts == {datetime.datetime} and len({value.tzinfo is None for value in values}) > 1:
            raise pyarrow.ArrowInvalid("it mixes times with and without a zone")
        if sorts == {uuid.UUID}:
            return _typed(name, column.astype("string"))
        return column, pyarrow.infer_type(values, from_pandas=True) if len(values) else pyarrow.null()


def _convert(name: str, values: Any, kind: pyarrow.DataType | None = None) -> pyarrow.Array:
    with _converting(name):
        # Told a type, pyarrow would cut 1.5 to 1 in a column of objects; a cast refuses to.
        nested = kind is not None and pyarrow.types.is_nested(kind)
        array = pyarrow.array(values, kind if nested else None, from_pandas=True)
        array = array.combine_chunks() if isinstance(array, pyarrow.ChunkedArray) else array
        array = array.dictionary_decode() if isinstance(array, pyarrow.DictionaryArray) else array
        return array if kind is None else array.cast(kind)


def batches_of(frame: Any) -> tuple[pyarrow.Schema, Iterator[pyarrow.RecordBatch]]:
    """Each named level of the index makes a column too."""
    index = frame.index
    levels = [(name, level) for level, name in enumerate(index.names) if name is not None and name not in frame.columns]
    named = [(name, index.get_level_values(level).to_series()) for name, level in levels] + list(frame.items())
    columns = [(str(name), *_typed(str(name), column)) for name, column in named]
    schema = pyarrow.schema([(name, kind) for name, _, kind in columns])
    step = max(_SLICE_CELLS // max(len(columns), 1), 1)

    def batches() -> Iterator[pyarrow.RecordBatch]:
        for start in range(0, len(frame), step):
            arrays = [_convert(name, column.iloc[start : start + step], kind) for name, column, kind in columns]
            yield pyarrow.RecordBatch.from_arrays(arrays, schema=schema)

    return schema, batches()
