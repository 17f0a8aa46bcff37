"""Rows to and from the executable, as Arrow streams. pyarrow is imported only once there are some."""

from __future__ import annotations

import contextlib
import datetime
import os
import sys
import weakref
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from bqhaul._errors import InputError, Position, UsageError
from bqhaul._process import Process

if TYPE_CHECKING:
    import pyarrow

# Of the batches that are sent. Each is one piece of work for one of the executable's threads.
_BATCH_BYTES = 4 << 20
_PANDAS_CELLS = 1 << 20


def paths_of(source: Any) -> list[str] | None:
    """None for a source that holds rows itself."""
    items = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return None
    if not items:
        raise UsageError("the list of inputs is empty")
    paths = [os.fsdecode(item) for item in items]
    return ["./-" if path == "-" else path for path in paths]


def _is(source: Any, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(source, getattr(sys.modules[module], name))


@contextlib.contextmanager
def _converting(column: str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OverflowError, UnicodeError) as problem:
        hint = "Give the frame's column one type, as with astype('string')."
        raise InputError(str(problem), hint, Position(column=column)) from problem


def _sort_of_time(value: Any) -> tuple[bool, ...]:
    """pyarrow would drop a time of day among dates, and take a time with no zone as UTC among those with one."""
    kinds = (datetime.date, datetime.datetime, datetime.time, datetime.timedelta)
    return (*(isinstance(value, kind) for kind in kinds), getattr(value, "tzinfo", None) is None)


def _from_pandas(frame: Any) -> tuple[pyarrow.Schema, Iterator[pyarrow.RecordBatch]]:
    """A slice at a time, since pandas' own stream copies the whole frame first. A named index makes columns."""
    import pyarrow

    index = frame.index
    levels = [(name, level) for level, name in enumerate(index.names) if name is not None and name not in frame.columns]
    columns = [(str(name), index.get_level_values(level).to_series()) for name, level in levels]
    columns += [(str(name), column) for name, column in frame.items()]

    def convert(name: str, values: Any, kind: Any) -> pyarrow.Array:
        with _converting(name):
            # Told a type, pyarrow would cut 1.5 to 1 in a column of objects; a cast refuses to.
            array = pyarrow.array(values, from_pandas=True)
            array = array.combine_chunks() if isinstance(array, pyarrow.ChunkedArray) else array
            array = array.dictionary_decode() if isinstance(array, pyarrow.DictionaryArray) else array
            if kind is None or array.type == kind:
                return array
            nested = pyarrow.types.is_nested(kind)
            return pyarrow.array(values, kind, from_pandas=True) if nested else array.cast(kind)

    def type_of(name: str, column: Any) -> Any:
        if column.dtype != object:
            return convert(name, column.iloc[:0], None).type
        # The whole column decides, or a slice of nothing but None would have no type.
        with _converting(name):
            kind = pyarrow.infer_type(column.to_numpy(), from_pandas=True)
            if pyarrow.types.is_temporal(kind) and len(set(map(_sort_of_time, column.dropna()))) > 1:
                raise pyarrow.ArrowInvalid("it mixes dates, times with a zone, times without one, or other values")
            return pyarrow.large_string() if kind == pyarrow.string() else kind

    schema = pyarrow.schema([(name, type_of(name, column)) for name, column in columns])
    step = max(_PANDAS_CELLS // max(len(columns), 1), 1)

    def batches() -> Iterator[pyarrow.RecordBatch]:
        for start in range(0, len(frame), step):
            pieces = zip(columns, schema.types, strict=True)
            arrays = [convert(name, column.iloc[start : start + step], kind) for (name, column), kind in pieces]
            yield pyarrow.RecordBatch.from_arrays(arrays, schema=schema)

    return schema, batches()


def _from_polars(frame: Any) -> tuple[pyarrow.Schema, Iterator[pyarrow.RecordBatch]]:
    """Polars' own stream has string views, and each slice of those would carry all the column's text."""
    pieces = frame.collect_batches() if _is(frame, "polars", "LazyFrame") else frame.iter_slices(100_000)
    schema = frame.lazy().clear().collect().to_arrow().schema
    return schema, (batch for piece in pieces for batch in piece.to_arrow().to_batches())


def batches_of(source: Any) -> tuple[pyarrow.Schema, Iterable[pyarrow.RecordBatch]]:
    import pyarrow

    if _is(source, "pandas", "DataFrame"):
        return _from_pandas(source)
    if _is(source, "polars", "DataFrame") or _is(source, "polars", "LazyFrame"):
        return _from_polars(source)
    # Not through the C interface, which would turn the source's own exception into text.
    if isinstance(source, pyarrow.RecordBatchReader):
        return source.schema, source
    if not hasattr(source, "__arrow_c_stream__"):
        raise UsageError(
            f"a {type(source).__name__} cannot be loaded",
            "Give paths, a pandas or Polars frame, or anything with __arrow_c_stream__.",
        )
    reader = pyarrow.RecordBatchReader.from_stream(source)
    return reader.schema, reader


def send(process: Process, schema: pyarrow.Schema, batches: Iterable[pyarrow.RecordBatch]) -> None:
    """The stream's end marker is written only after the last batch, and the executable commits nothing without it."""
    import pyarrow

    def delivered(write: Any, *arguments: Any) -> bool:
        # If the executable has gone, its own error says why. The source's BrokenPipeError is another matter.
        try:
            write(*arguments)
        except BrokenPipeError:
            return False
        return True

    writer = pyarrow.ipc.new_stream(process.stdin, schema)
    for batch in batches:
        step = max(batch.num_rows * _BATCH_BYTES // max(batch.nbytes, 1), 1024)
        for start in range(0, batch.num_rows, step):
            if not delivered(writer.write_batch, batch.slice(start, step)):
                return
    delivered(writer.close)


class _Received:
    """The executable's batches. Dropping it stops the executable."""

    def __init__(self, process: Process) -> None:
        import pyarrow

        self._process = process
        self._stop = weakref.finalize(self, process.stop)
        process.close_input()
        with self._guard():
            # A statement such as DELETE prints nothing.
            empty = not process.stdout.peek(1)  # type: ignore[attr-defined]
            self._reader = None if empty else pyarrow.ipc.open_stream(process.stdout)
        self.schema = self._reader.schema if self._reader else pyarrow.schema([])
        if empty:
            self._end()

    def _end(self) -> None:
        try:
            self._process.finish()
        finally:
            self._reader = None
            self._stop()

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        """A stream that breaks off is explained by the executable's error."""
        import pyarrow

        try:
            yield
        except (pyarrow.ArrowInvalid, OSError):
            self._process.stdout.close()
            self._end()
            raise
        except BaseException:
            self._stop()
            raise

    def __iter__(self) -> _Received:
        return self

    def __next__(self) -> pyarrow.RecordBatch:
        with self._guard():
            batch = next(iter(self._reader), None) if self._reader else None
        if batch is None:
            self._end()
            raise StopIteration
        return batch


def receive(process: Process) -> pyarrow.RecordBatchReader:
    import pyarrow

    batches = _Received(process)
    return pyarrow.RecordBatchReader.from_batches(batches.schema, batches)
