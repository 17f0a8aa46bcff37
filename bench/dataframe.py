#!/usr/bin/env python3
"""A pandas frame to a loopback server: bqhaul.load beside Google's load_table_from_dataframe.

    dataframe.py [--rows N] [--runs N]

Each run is a new process that builds the frame and imports its library first. Time is that of the call. Extra memory is
the most that the process and its children hold during it, sampled, less what the process held before. Exits with 1
unless bqhaul wins on both.
"""

import argparse
import contextlib
import ctypes
import gc
import json
import os
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sink_server

LOADERS = ("bqhaul", "google")


def make_frame(rows: int) -> Any:
    import numpy
    import pandas

    dice = numpy.random.default_rng(1)
    customers = pandas.Series([f"customer-{number:06}@example.com" for number in range(200_000)])
    statuses = pandas.Series(["new", "paid", "shipped", "returned"])
    return pandas.DataFrame(
        {
            "order_id": numpy.arange(rows),
            "customer": customers.array.take(dice.integers(0, len(customers), rows)),
            "status": statuses.array.take(dice.integers(0, len(statuses), rows)),
            "ordered_at": pandas.to_datetime(1_700_000_000 + dice.integers(0, 30_000_000, rows), unit="s", utc=True),
            "quantity": dice.integers(1, 50, rows),
            "price": dice.integers(100, 100_000, rows) / 100,
            "discount": numpy.where(dice.random(rows) < 0.7, numpy.nan, dice.integers(1, 40, rows) / 100),
            "is_gift": dice.random(rows) < 0.1,
        }
    )


def make_loader(name: str, url: str) -> Callable[[Any], object]:
    if name == "bqhaul":
        import bqhaul

        return lambda frame: bqhaul.load(frame, "d.t", project="bench", auth="none", endpoint=url, progress=False)
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import bigquery

    client = bigquery.Client("bench", AnonymousCredentials(), client_options={"api_endpoint": url})
    return lambda frame: client.load_table_from_dataframe(frame, "bench.d.t").result()


def be_measured(name: str, url: str, rows: int) -> None:
    import pyarrow

    frame, load = make_frame(rows), make_loader(name, url)
    # Memory left over from making the frame would hide some of the load's.
    gc.collect()
    pyarrow.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    print(resident(os.getpid()), flush=True)
    start = time.perf_counter()
    load(frame)
    print(time.perf_counter() - start, flush=True)


def resident(pid: int) -> int:
    """The bytes that a process and its children hold. A child that has yet to exec only shares its parent's."""
    with contextlib.suppress(OSError):
        children = [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        program = os.readlink(f"/proc/{pid}/exe")
        return own + sum(resident(child) for child in children if os.readlink(f"/proc/{child}/exe") != program)
    return 0


def measure(name: str, url: str, rows: int) -> tuple[float, float, float]:
    """Seconds, extra megabytes and megabytes sent."""
    words = [sys.executable, __file__, "--rows", str(rows), "--measured", name, url]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        before = peak = int(process.stdout.readline())
        while process.poll() is None:
            peak = max(peak, resident(process.pid))
            time.sleep(0.01)
        seconds = float(process.stdout.readline())
    with urllib.request.urlopen(f"{url}/stats") as reply:
        stats = json.load(reply)
    if stats["rows"].get("t") != rows:
        sys.exit(f"{name} delivered {stats['rows']}, not {rows} rows")
    return seconds, (peak - before) / 1e6, stats["bytes"] / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--measured", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measured:
        be_measured(args.measured[0], args.measured[1], args.rows)
        return 0

    with sink_server.running() as url:
        runs = [{name: measure(name, url, args.rows) for name in LOADERS} for _ in range(args.runs)]
    best = {name: [min(column) for column in zip(*(run[name] for run in runs), strict=True)] for name in LOADERS}
    print(f"A pandas frame of {args.rows:,} rows, best of {args.runs}\n")
    print("| Loader | Seconds | Extra MB | MB sent |\n|---|---|---|---|")
    for name, (seconds, memory, sent) in best.items():
        print(f"| {name} | {seconds:.2f} | {memory:.0f} | {sent:.0f} |")
    speed, memory = best["google"][0] / best["bqhaul"][0], best["bqhaul"][1] / best["google"][1]
    print(f"\nbqhaul is {speed:.2f} times as fast, in {memory:.2f} of the extra memory.")
    return 0 if speed > 1 and memory < 1 else 1


if __name__ == "__main__":
    sys.exit(main())
