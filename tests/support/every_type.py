"""A column of each of BigQuery's types, with rows at the ends of their ranges, spelt as `read` prints them."""

import json

SCALARS = {
    "BOOL": [True, False],
    "INT64": [-(2**63), 2**63 - 1],
    "FLOAT64": [5e-324, "-Infinity"],
    "NUMERIC": ["-99999999999999999999999999999.999999999", "0.000000001"],
    "BIGNUMERIC": ["9" * 38 + "." + "9" * 38, "-0." + "0" * 37 + "1"],
    "STRING": ["", 'it\'s "é" \\ \n \x00 😀'],
    "BYTES": ["", "AP9cJw=="],
    "DATE": ["0001-01-01", "9999-12-31"],
    "TIME": ["00:00:00", "23:59:59.999999"],
    "DATETIME": ["0001-01-01T00:00:00", "9999-12-31T23:59:59.999999"],
    "TIMESTAMP": ["0001-01-01T00:00:00.000001Z", "9999-12-31T23:59:59.999999Z"],
    "GEOGRAPHY": ["POINT(1 2)", "LINESTRING(0 0, 1 1)"],
    "JSON": [{"a": [1, None, "],}:\\"], "big": 10**30}, [[], {}]],
    "INTERVAL": ["-10000-0 -3660000 -87840000:0:0", "1-2 3 4:5:6.000007"],
    "RANGE": ["[2024-03-01T10:00:00Z, UNBOUNDED)", "[UNBOUNDED, 2024-03-01T10:00:00.000001Z)"],
}
TRAVEL_AS_NDJSON = ("JSON", "INTERVAL", "RANGE")


def sample(without=(), **other_values):
    """A schema and its rows. Each type is a column, a repeated one, and a member of a record and of a repeated one."""
    scalars = {kind: values for kind, values in (SCALARS | other_values).items() if kind not in without}
    element = {"rangeElementType": {"type": "TIMESTAMP"}}
    fields = [{"name": f"a_{kind.lower()}", "type": kind} | (element if kind == "RANGE" else {}) for kind in scalars]
    fields += [field | {"name": field["name"] + "s", "mode": "REPEATED"} for field in fields]
    records = [
        {f"a_{kind.lower()}": None if i is None else values[i] for kind, values in scalars.items()}
        | {f"a_{kind.lower()}s": values[: i + 1] if i is not None else [] for kind, values in scalars.items()}
        for i in (0, 1, None)
    ]
    schema = [{"name": "id", "type": "INT64", "mode": "REQUIRED"}, *fields]
    schema += [
        {"name": "one", "type": "RECORD", "fields": fields},
        {"name": "many", "type": "RECORD", "mode": "REPEATED", "fields": fields},
    ]
    rows = [{"id": i} | record | {"one": record, "many": records[:i]} for i, record in enumerate(records)]
    return schema, [*rows, {"id": 3} | records[2] | {"one": None, "many": records}]


def load_words(command, schema, rows):
    """Writes the two files, and returns the words that load them into d.t."""
    data = command.write("every.ndjson", "".join(json.dumps(row) + "\n" for row in rows))
    return ["load", data, "d.t", "--schema", command.write("every.json", json.dumps(schema))]


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])
