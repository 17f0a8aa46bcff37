"""Runs local-bigquery on loopback, with DuckDB's extensions taken from their packages and never downloaded.

Usage: serve.py DATA_FOLDER GCS_URL. It prints its REST and gRPC ports, and serves until it is ended.
"""

import importlib.resources
import socket
import sys
from pathlib import Path

import duckdb
import uvicorn
from local_bigquery import app
from local_bigquery.engine import database
from local_bigquery.settings import settings

connect = duckdb.connect


def connect_offline(*args, config=None, **options):
    folder = str(settings.data_dir / "extensions")
    # With a folder as the repository, even an explicit INSTALL stays on this machine.
    offline = {
        "autoinstall_known_extensions": False,
        "extension_directory": folder,
        "custom_extension_repository": folder,
        "autoinstall_extension_repository": folder,
    }
    connection = connect(*args, config=offline | {"threads": 1}, **options)
    # Given at once, TimeZone would come before the built-in ICU has loaded, and ask for a download.
    for name, value in (config or {}).items():
        connection.execute(f"SET GLOBAL {name} = '{value}'")
    return connection


def forget(project: str):
    """Each look at a table reads the catalog of every project that is attached, so old ones slow the rest."""
    database.execute(f"DETACH DATABASE IF EXISTS {database.quote(project)}")


def main():
    settings.data_dir, settings.storage_emulator_host = Path(sys.argv[1]), sys.argv[2]
    duckdb.connect = connect_offline
    with duckdb.connect() as connection:
        for name in ("ducklake", "httpfs", "spatial"):
            folder = importlib.resources.files(f"duckdb_extension_{name}") / f"extensions/v{duckdb.__version__}"
            connection.install_extension(str(folder / f"{name}.duckdb_extension"))

    from local_bigquery.grpc import server

    app.add_api_route("/projects/{project}", forget, methods=["DELETE"])
    storage, grpc_port = server.start("127.0.0.1", 0)
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], grpc_port, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run(sockets=[listener])
    storage.stop(None)


main()
