"""Looks inside the Parquet files that the benchmark's programs wrote.

    outputs.py same OURS THEIRS KEY     exits 1 unless they hold the same values
    outputs.py floor FILE               prints the seconds that zstd needs for its pages, on one thread

It is a program of its own so that the memory it takes cannot count towards that of the programs timed.
"""

import io
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq


def same_values(ours: str, theirs: str, key: str) -> bool:
    """Row by row. A peer may keep a time as text, or drop its zone, so theirs are cast to our types."""
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET TimeZone = 'UTC'")
    db.read_parquet(ours).create_view("a")
    db.read_parquet(theirs).create_view("b")
    columns = [row[:2] for row in db.execute("DESCRIBE a").fetchall()]
    if {name for name, _ in columns} != {row[0] for row in db.execute("DESCRIBE b").fetchall()}:
        return False
    differs = " OR ".join(f'a."{name}" IS DISTINCT FROM b."{name}"::{kind}' for name, kind in columns)
    rows = db.execute(f'SELECT 1 FROM a FULL JOIN b ON a."{key}" = b."{key}" WHERE {differs} LIMIT 1').fetchall()
    return not rows


def read_varint(stream: BinaryIO) -> int:
    value = shift = 0
    while (byte := stream.read(1)[0]) >= 0x80:
        value |= (byte & 0x7F) << shift
        shift += 7
    return value | byte << shift


def read_page_header(stream: BinaryIO) -> list[int]:
    """The integers of a Thrift struct that holds only integers and structs, as our page headers do."""
    numbers = []
    while kind := stream.read(1)[0] & 0xF:
        numbers += read_page_header(stream) if kind == 12 else [read_varint(stream) >> 1]
    return numbers


def pages(path: str) -> Iterator[pa.Buffer]:
    data = Path(path).read_bytes()
    end = len(data) - 8 - pq.read_metadata(path).serialized_size
    stream = io.BytesIO(data)
    stream.seek(4)
    while stream.tell() < end:
        _, size, compressed_size, *_ = read_page_header(stream)
        yield pa.decompress(stream.read(compressed_size), size, "zstd")


def zstd_seconds(path: str) -> float:
    codec, seconds = pa.Codec("zstd", 1), 0.0
    for page in pages(path):
        start = time.perf_counter()
        codec.compress(page)
        seconds += time.perf_counter() - start
    return seconds


if __name__ == "__main__":
    if sys.argv[1] == "same":
        sys.exit(not same_values(*sys.argv[2:]))
    print(zstd_seconds(sys.argv[2]))
