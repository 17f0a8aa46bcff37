#!/usr/bin/env python3
"""Times `bqhaul read` against Google's Python client with pyarrow, on one loopback server of Arrow batches.

    read.py EXECUTABLE [--rows N] [--runs N]

It needs Google's client, so run it with the emulators' Python: `make bench-read`.
"""

import argparse
import concurrent.futures
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pyarrow as pa
from pyarrow import csv, parquet

SERVER = Path(__file__).resolve().parents[1] / "tests/emulators/read_server.py"
BATCH_ROWS = 8192
STREAMS = 4
COLUMNS = {"order_id": "INTEGER", "customer_id": "INTEGER", "sku": "STRING", "weight": "FLOAT", "price": "NUMERIC"}
COLUMNS |= {"status": "STRING", "ship_date": "DATE", "created_at": "TIMESTAMP", "is_gift": "BOOLEAN", "note": "STRING"}


def make_table(folder: Path, rows: int) -> None:
    import numpy
    from pyarrow import compute

    dice = numpy.random.default_rng(1)

    def numbers(limit: int) -> pa.Array:
        return pa.array(dice.integers(limit, size=rows))

    def words(choices: str) -> pa.Array:
        return pa.array(choices.split()).take(numbers(len(choices.split())))

    def joined(*parts: pa.Array | str) -> pa.Array:
        return compute.binary_join_element_wise(*parts, "")

    talk = "the order was late again please refund my card, box arrived damaged thanks café 東京 invoice missing"
    columns = [
        pa.array(numpy.arange(rows)),
        numbers(900_000),
        joined("SKU-", numbers(40_000).cast(pa.string())),
        pa.array(dice.integers(100_000, size=rows) / 1000, mask=dice.random(rows) < 0.25),
        joined(numbers(2000).cast(pa.string()), ".", numbers(100).cast(pa.string())).cast(pa.decimal128(38, 9)),
        words("placed paid shipped delivered returned"),
        pa.array(20_000 + dice.integers(365, size=rows, dtype=numpy.int32), pa.date32()),
        pa.array(
            (1_735_689_600 + numpy.arange(rows) * 5 + dice.integers(600, size=rows)) * 10**6, pa.timestamp("us", "UTC")
        ),
        pa.array(dice.random(rows) < 0.1),
        joined(words(talk), " ", words(talk), " ", words(talk), " ", words(talk), " ", words(talk)),
    ]
    table = pa.table(columns, names=list(COLUMNS))
    with pa.ipc.new_file(folder / "orders.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=BATCH_ROWS)
    resource = {
        "tableReference": {"projectId": "bench-project", "datasetId": "d", "tableId": "orders"},
        "schema": {"fields": [{"name": name, "type": kind} for name, kind in COLUMNS.items()]},
        "numRows": str(rows),
    }
    (folder / "orders.json").write_text(json.dumps({"table": resource}))


def read_with_google(port: str, target: str) -> None:
    """The client at its best: a thread a stream, LZ4 as in its own to_arrow, and batches written as they come."""
    import grpc
    from google.cloud.bigquery_storage_v1 import BigQueryReadClient
    from google.cloud.bigquery_storage_v1.services.big_query_read.transports import BigQueryReadGrpcTransport

    channel = grpc.insecure_channel(
        f"127.0.0.1:{port}", [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
    )
    client = BigQueryReadClient(transport=BigQueryReadGrpcTransport(channel=channel))
    request = {
        "table": "projects/bench-project/datasets/d/tables/orders",
        "data_format": "ARROW",
        "read_options": {"arrow_serialization_options": {"buffer_compression": "LZ4_FRAME"}},
    }
    session = client.create_read_session(
        parent="projects/bench-project", read_session=request, max_stream_count=STREAMS
    )
    schema = pa.ipc.read_schema(pa.py_buffer(session.arrow_schema.serialized_schema))
    as_csv, lock = target.endswith(".csv"), threading.Lock()
    with (
        csv.CSVWriter(target, schema)
        if as_csv
        else parquet.ParquetWriter(target, schema, compression="zstd", compression_level=1) as writer
    ):

        def copy(stream: str) -> None:
            for page in client.read_rows(stream).rows(session).pages:
                batch = page.to_arrow()
                with lock:
                    writer.write_batch(batch)

        with concurrent.futures.ThreadPoolExecutor(STREAMS) as pool:
            list(pool.map(copy, [stream.name for stream in session.streams]))


def measure(words: list[str], runs: int) -> tuple[float, float]:
    """The least seconds and the most megabytes of the whole process, after one run that warms the server."""
    seconds, megabytes = [], []
    for _ in range(runs + 1):
        start = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawn(words[0], words, os.environ), 0)
        if status != 0:
            sys.exit(f"{words[0]} failed")
        seconds.append(time.perf_counter() - start)
        megabytes.append(usage.ru_maxrss / 1024)
    return min(seconds[1:]), max(megabytes[1:])


def count_rows(path: Path) -> int:
    if path.suffix == ".parquet":
        return int(parquet.read_metadata(path).num_rows)
    with path.open("rb") as lines:
        return sum(1 for _ in lines) - 1


def compare(executable: str, folder: Path, ports: list[str], rows: int, runs: int) -> bool:
    ours = [
        executable,
        "read",
        "d.orders",
        "--quiet",
        "--auth",
        "none",
        "--project",
        "bench-project",
        "--streams",
        str(STREAMS),
    ]
    ours += ["--endpoint", f"http://127.0.0.1:{ports[0]}", "--storage-endpoint", f"http://127.0.0.1:{ports[1]}", "--to"]
    readers = {"bqhaul": ours, "Google's client": [sys.executable, __file__, "--as-peer", ports[1]]}
    print(f"{rows:,} rows over {STREAMS} streams, best of {runs}\n")
    print("| Output | Reader | Seconds | Peak MB | File MB | Time against bqhaul |\n|---|---|---|---|---|---|")
    fastest = True
    for suffix in ("parquet", "csv"):
        times: list[float] = []
        for name, words in readers.items():
            target = folder / f"out.{suffix}"
            seconds, megabytes = measure([*words, str(target)], runs)
            if count_rows(target) != rows:
                sys.exit(f"{name} wrote the wrong number of rows")
            times.append(seconds)
            size = target.stat().st_size / 1e6
            print(f"| {suffix} | {name} | {seconds:.2f} | {megabytes:.0f} | {size:.0f} | {seconds / times[0]:.2f} |")
            target.unlink()
        fastest = fastest and times[0] == min(times)
    return fastest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("executable")
    parser.add_argument("--rows", type=int, default=6_000_000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, since a child's peak memory starts from its parent's.
        with concurrent.futures.ProcessPoolExecutor(1) as pool:
            pool.submit(make_table, Path(folder), args.rows).result()
        with subprocess.Popen([sys.executable, SERVER, folder], stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None
                fastest = compare(args.executable, Path(folder), server.stdout.readline().split(), args.rows, args.runs)
            finally:
                server.kill()
    print("\nTarget, at least as fast for both:", "met" if fastest else "MISSED")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--as-peer"]:
        read_with_google(*sys.argv[2:])
    else:
        main()
