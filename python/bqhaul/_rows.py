"""Rows to and from the executable, as Arrow streams. pyarrow is imported only once there are some."""

from __future__ import annotations

import contextlib
import os
import sys
import weakref
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from bqhaul._errors import UsageError
from bqhaul._process import Process

if TYPE_CHECKING:
    import pyarrow

# Of the batches that are sent. Each is one piece of work for one of the executable's threads.
_BATCH_BYTES = 4 << 20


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


def _from_polars(frame: Any) -> tuple[pyarrow.Schema, Iterator[pyarrow.RecordBatch]]:
    """Polars' own stream has string views, and each slice of those would carry all the column's text."""
    pieces = frame.collect_batches() if _is(frame, "polars", "LazyFrame") else frame.iter_slices(100_000)
    schema = frame.lazy().clear().collect().to_arrow().schema
    return schema, (batch for piece in pieces for batch in piece.to_arrow().to_batches())


def batches_of(source: Any) -> tuple[pyarrow.Schema, Iterable[pyarrow.RecordBatch]]:
    import pyarrow

    if _is(source, "pandas", "DataFrame"):
        from bqhaul import _pandas

        return _pandas.batches_of(source)
    if _is(source, "polars", "DataFrame") or _is(source, "polars", "LazyFrame"):
        return _from_polars(source)
    # Not through the C interface, which would turn the source's own exception into text.
    if isinstance(source, pyarrow.RecordBatchReader):
        return source.schema, source
    refusal = UsageError(
        f"a {type(source).__name__} cannot be loaded",
        "Give paths, a pandas or Polars frame, or any table with __arrow_c_stream__.",
    )
    if not hasattr(source, "__arrow_c_stream__"):
        raise refusal
    try:
        reader = pyarrow.RecordBatchReader.from_stream(source)
    except pyarrow.ArrowInvalid as problem:
        raise refusal from problem
    return reader.schema, reader


def _rows_in_a_slice(batch: pyarrow.RecordBatch) -> int:
    # Each slice of a view would carry all of its text.
    if any("_view" in str(kind) for kind in batch.schema.types):
        return int(max(batch.num_rows, 1))
    return int(max(batch.num_rows * _BATCH_BYTES // max(batch.nbytes, 1), 1024))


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
        step = _rows_in_a_slice(batch)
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
