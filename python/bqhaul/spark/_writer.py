"""The driver begins a load, each task writes a shard, and the driver commits once."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow
from pyspark import TaskContext
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from bqhaul import _rows
from bqhaul._errors import RefusedError, UsageError
from bqhaul._process import Process, run, text_file
from bqhaul.spark._request import Request

_OVERWRITING = ("replace", "delete-in-advance", "replace-partitions")


@dataclass
class Receipt(WriterCommitMessage):
    text: str


class ShardWriter(DataSourceArrowWriter):
    def __init__(self, request: Request, schema: StructType, overwrite: bool) -> None:
        mode = request.options.get("mode", "replace" if overwrite else "append").lower().replace("_", "-")
        if overwrite and mode not in _OVERWRITING:
            raise UsageError(f"Spark's overwrite contradicts mode {mode}", "Write with .mode('append').")
        self._request = request
        # Spark calls a column not nullable when it happens to know, which is no reason for REQUIRED.
        self._schema = to_arrow_schema(schema.toNullable())
        self._ticket = self._send("shard begin", ["-", request.table], request.options | {"mode": mode}, [])

    def _send(self, verb: str, arguments: list[str], options: dict[str, Any], batches: Iterable[Any]) -> str:
        with Process(verb, arguments, options | {"format": "arrow"}) as process:
            _rows.send(process, self._schema, (batch.cast(self._schema) for batch in batches))
            return json.dumps(process.finish())

    def write(self, iterator: Iterator[pyarrow.RecordBatch]) -> Receipt:
        task = TaskContext.get()
        assert task
        # A task has its CPUs, not all the machine's.
        options = {"threads": task.cpus(), **self._request.connection("shard write"), "shard": task.partitionId()}
        with text_file(self._ticket) as ticket:
            return Receipt(self._send("shard write", [ticket, "-"], options, iterator))

    def _end(self, verb: str, messages: Sequence[WriterCommitMessage | None], **options: int) -> None:
        receipts = "".join(message.text + "\n" for message in messages if isinstance(message, Receipt))
        with text_file(self._ticket) as ticket, text_file(receipts) as listing:
            run(verb, [ticket, listing], self._request.connection(verb) | options)

    def commit(self, messages: Sequence[WriterCommitMessage | None]) -> None:
        self._end("shard commit", messages, shards=len(messages))

    def abort(self, messages: Sequence[WriterCommitMessage | None]) -> None:
        # Spark aborts after a commit that raised, too. That may yet succeed, so its staging is left to expire.
        if not all(messages):
            try:
                self._end("shard abort", messages)
            except RefusedError:
                # An earlier run with this run id was committed, and has deleted its staging.
                return
