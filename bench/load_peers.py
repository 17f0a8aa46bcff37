#!/usr/bin/env python3
"""Loads one CSV file into the sink as a peer would, with no credentials and no telemetry.

load_peers.py PEER INPUT URL
"""

import os
import sys
import tempfile
from collections.abc import Callable
from typing import Any

PROJECT = "bench-project"


def upload(path: str, **options: Any) -> None:
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import bigquery

    client = bigquery.Client(PROJECT, AnonymousCredentials())
    with open(path, "rb") as file:
        client.load_table_from_file(file, "d.t", job_config=bigquery.LoadJobConfig(**options)).result()


def google_csv(source: str) -> None:
    """What `bq load` does too. BigQuery would then parse the file, which is not timed."""
    upload(source, source_format="CSV", skip_leading_rows=1, autodetect=True)


def google_parquet(source: str) -> None:
    from pyarrow import csv, parquet

    parquet.write_table(csv.read_csv(source), "rows.parquet", compression="zstd")
    upload("rows.parquet", source_format="PARQUET")


def with_dlt(source: str) -> None:
    """By Arrow batches, its fastest way."""
    import dlt
    from dlt.common.configuration.specs import GcpServiceAccountCredentials
    from google.auth.credentials import AnonymousCredentials
    from pyarrow import csv

    GcpServiceAccountCredentials.to_native_credentials = lambda _: AnonymousCredentials()
    account = {"project_id": PROJECT, "private_key": "unused\n", "client_email": "unused@example.com"}
    pipeline = dlt.pipeline("bench", destination=dlt.destinations.bigquery(account), dataset_name="d")
    batches = csv.open_csv(source, csv.ReadOptions(block_size=16 << 20))
    pipeline.run((batch for batch in batches), table_name="t", loader_file_format="parquet")


PEERS: dict[str, Callable[[str], None]] = {"google-csv": google_csv, "google-parquet": google_parquet, "dlt": with_dlt}


def stay_on_loopback(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        raise PermissionError(f"the benchmark does not reach {arguments[0]}")


if __name__ == "__main__":
    peer, source, url = sys.argv[1:]
    source = os.path.abspath(source)
    sys.addaudithook(stay_on_loopback)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(BIGQUERY_EMULATOR_HOST=url, RUNTIME__DLTHUB_TELEMETRY="false", NO_GCE_CHECK="true")
        os.environ.update(HOME=folder, DLT_DATA_DIR=folder, grpc_proxy=url, no_proxy="127.0.0.1")
        PEERS[peer](source)
