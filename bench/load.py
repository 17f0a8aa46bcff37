#!/usr/bin/env python3
"""Times a whole `load` into a loopback server that discards the bytes: against `convert`, and beside peers.

    load.py EXECUTABLE INPUT.csv [--runs N] [--peers NAME ...]

"Link busy" is the time that the bytes need at the link's speed: over the time from the first byte to the last, and
over that of the whole process.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import sink_server
import timing
from load_peers import PEERS, PROJECT
from pyarrow import parquet

LATENCY_MS, MBIT = 50, 200


@dataclass(order=True)
class Run:
    seconds: float
    size: int
    requests: int
    sending_seconds: float


def load(loader: str, arguments: argparse.Namespace, url: str, rows: int) -> Run:
    if loader == "bqhaul":
        words = [arguments.executable, "load", arguments.input, "d.t", "--quiet"]
        words += ["--auth", "none", "--project", PROJECT, "--endpoint", url]
    else:
        words = [sys.executable, str(Path(__file__).with_name("load_peers.py")), loader, arguments.input, url]
    seconds = timing.run(words).seconds
    stats = sink_server.take_stats(url)
    if stats["rows"].get("t") != rows:
        sys.exit(f"{loader} did not load {rows} rows: {json.dumps(stats['rows'])}")
    return Run(seconds, stats["bytes"], stats["requests"], stats["last"] - stats["first"])


def convert(arguments: argparse.Namespace) -> tuple[float, int]:
    """The seconds, and the number of rows."""
    with tempfile.TemporaryDirectory() as folder:
        seconds = timing.run([arguments.executable, "convert", arguments.input, f"{folder}/rows.parquet"]).seconds
        return seconds, parquet.read_metadata(f"{folder}/rows.parquet").num_rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("executable")
    parser.add_argument("input")
    parser.add_argument("--runs", type=int, default=3, help="of bqhaul, of which the best counts; peers run once")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    arguments = parser.parse_args()

    _, rows = convert(arguments)
    print(f"{Path(arguments.input).name}: {rows:,} rows\n")
    print(
        f"| Loader | MB sent | Requests | Loopback, s | Over convert | {LATENCY_MS} ms, {MBIT} Mbit/s, s | Link busy |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    with sink_server.running() as near, sink_server.running(LATENCY_MS, MBIT) as far:
        for loader in ["bqhaul", *arguments.peers]:
            runs = range(arguments.runs if loader == "bqhaul" else 1)
            # In turns, since a machine's speed drifts.
            turns = [(convert(arguments)[0], load(loader, arguments, near, rows)) for _ in runs]
            converting, fast = min(seconds for seconds, _ in turns), min(run for _, run in turns)
            slow = min(load(loader, arguments, far, rows) for _ in runs)
            needed = slow.size * 8 / (MBIT * 1e6)
            print(
                f"| {loader} | {slow.size / 1e6:.0f} | {slow.requests} | {fast.seconds:.2f} "
                f"| {fast.seconds / converting:.2f} | {slow.seconds:.2f} "
                f"| {needed / slow.sending_seconds:.0%}, {needed / slow.seconds:.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
