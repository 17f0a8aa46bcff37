"""docs/recipes.md, with a real PostgreSQL."""

import os
import signal
import subprocess
import tempfile
import time

import pytest
from support.command import BAD_INPUT, DEPS, ROOT, Command
from support.emulators import free_port, running
from support.pages import run_page

BIN = DEPS / "pipelines/bin"
CUSTOMERS = """
CREATE TABLE customers (id bigint PRIMARY KEY, name text, balance numeric, active boolean, updated_at timestamptz);
INSERT INTO customers VALUES
    (1, E'Ada, "the first"\\nof two lines', 12345678901234567890.12, true, '2025-03-01 10:00+01'),
    (2, '', 0, false, '2025-03-02 00:00:00.25Z'), (3, NULL, NULL, NULL, NULL)
"""
ROWS = [
    (1, 'Ada, "the first"\nof two lines', "12345678901234567890.12", True, "2025-03-01T09:00:00Z"),
    (2, "", "0", False, "2025-03-02T00:00:00.250000Z"),
    (3, None, None, None, None),
]


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    """The variables that lead to a server with the table `customers`."""
    port, log = free_port(), tmp_path_factory.mktemp("postgres") / "log"
    env = {"PGHOST": "127.0.0.1", "PGPORT": str(port), "PGUSER": "tester", "PGDATABASE": "postgres"}
    env["PATH"] = f"{os.environ['PATH']}:{BIN}"
    with tempfile.TemporaryDirectory() as data:
        # PostgreSQL does not run as root, and another real user might not be let into the checkout.
        user = ["unshare", "--map-user=1000", "--map-group=1000"] if os.getuid() == 0 else []
        words = [BIN / "initdb", "-D", data, "-U", "tester", "--auth=trust", "--no-sync", "-E", "UTF8", "--locale=C"]
        subprocess.run([*user, *words], check=True, capture_output=True)
        words = [BIN / "postgres", "-D", data, "-p", port, "-h", "127.0.0.1", "-k", "", "-F"]
        with running([*user, *words], log) as server:
            while subprocess.run([BIN / "pg_isready", "-q"], env=env, check=False).returncode:
                assert server.poll() is None, log.read_text()
                time.sleep(0.05)
            subprocess.run([BIN / "psql", "-Xqc", CUSTOMERS], env=env, check=True)
            yield env
            server.send_signal(signal.SIGINT)
            server.wait()


def test_each_recipe_does_what_it_says(postgres, tmp_path):
    run_page(ROOT / "docs/recipes.md", tmp_path, postgres, python=BIN / "python")
    trial = Command(tmp_path, ("--local", "trial.duckdb"))
    assert sorted(tuple(row.values()) for row in trial.rows("crm.customers")) == ROWS
    assert sorted((row["sku"], row["price"]) for row in trial.rows("stock.deliveries")) == [
        ("A-1", 4.25),
        ("B-7", 9.95),
    ]
    assert len(trial.rows("web.visits")) == 3


def test_a_psql_that_fails_midway_commits_nothing(postgres, bqhaul):
    def load(last, **how):
        query = f"SELECT n AS id, 1 / (200000 - n) AS share FROM generate_series(1, {last}) n"
        command = f"psql -X -c 'COPY ({query}) TO STDOUT (FORMAT csv, HEADER)'"
        return bqhaul("load", "d.t", "--format", "csv", "--from-command", command, env=postgres, **how)

    load(2)
    assert "division by zero" in load(200_000, status=BAD_INPUT).stderr
    assert len(bqhaul.rows("d.t")) == 2
