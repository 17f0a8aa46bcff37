"""Reads files with `convert`, and what it wrote with pyarrow."""

import json
from dataclasses import dataclass

import pyarrow.parquet as pq
from support.command import BAD_INPUT

ALIASES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}


def types_of(fields, prefix=""):
    """Each leaf's type by its path, with [] after a repeated step."""
    types = {}
    for field in fields:
        name = prefix + field["name"] + ("[]" if field.get("mode") == "REPEATED" else "")
        if field.get("fields"):
            types |= types_of(field["fields"], name + ".")
        else:
            types[name] = ALIASES.get(field["type"], field["type"])
    return types


@dataclass
class Converted:
    report: dict
    rows: list

    @property
    def types(self):
        return types_of(self.report["schema"])

    @property
    def warnings(self):
        return "\n".join(self.report["warnings"])

    def column(self, name):
        return [row[name] for row in self.rows]


def write_all(bqhaul, files):
    """`files` is the text of a.csv, or contents by name."""
    return [bqhaul.write(*file) for file in (files if isinstance(files, dict) else {"a.csv": files}).items()]


def convert(bqhaul, files, *flags, stdin=b""):
    result = bqhaul("convert", *write_all(bqhaul, files), *flags, "out.parquet", "--json", stdin=stdin)
    return Converted(json.loads(result.stdout), pq.read_table(bqhaul.folder / "out.parquet").to_pylist())


def refusal(bqhaul, files, *flags, status=BAD_INPUT, stdin=b""):
    """The message of a conversion that must fail and leave nothing."""
    result = bqhaul("convert", *write_all(bqhaul, files), *flags, "none.parquet", status=status, stdin=stdin)
    assert not list(bqhaul.folder.glob("none.parquet")) + list(bqhaul.folder.glob(".*partial"))
    return result.stderr


def small_chunks(threads):
    """Flags under which that many threads take 1 MiB at a time."""
    return ["--threads", threads, "--memory", f"{96 + 5 * threads}MiB"]
