"""Random tables of every type, with rows spelt as `read --format ndjson` prints them."""

import base64
import datetime
import json
import math
import struct

TEXTS = [
    "",
    " ",
    "NULL",
    "null",
    "007",
    "a,b",
    'say "hi"',
    "two\nlines",
    "cr\r\nlf",
    "tab\t;|",
    "\\N",
    "é東京🙂",
    "\0\x1b",
]
TEXTS += ["=1+1", "'", " padded ", "2024-03-01", "true", "[1]", '{"a":1}', "\ufeffmark", "x" * 300]
NAMES = ["a", "b", "id", "order_id", "unit_price", "select", "größe", "名前", "item", "value"]


def _moment(dice):
    span = datetime.datetime.max - datetime.datetime.min
    moment = dice.choice([0, 1, 1, 1]) and datetime.datetime.min + span * dice.random()
    moment = moment or dice.choice([datetime.datetime.min, datetime.datetime.max, datetime.datetime(1970, 1, 1)])
    return moment.replace(microsecond=dice.choice([moment.microsecond, 0, dice.randrange(10**6)]))


def _decimal(dice, whole, scale):
    digits = str(dice.randrange(10 ** dice.choice([1, 4, whole])))
    fraction = "".join(dice.choices("0123456789", k=dice.choice([0, 2, scale]))).rstrip("0")
    text = digits + (f".{fraction}" if fraction else "")
    return text if text == "0" else dice.choice(["", "-"]) + text


def _float(dice):
    value = struct.unpack("d", dice.randbytes(8))[0]
    special = ["NaN", "Infinity", "-Infinity", 0.1, 5e-324, 1.7976931348623157e308, 1e21, 3.0]
    return value if math.isfinite(value) and dice.random() < 0.5 else dice.choice(special)


def _range(dice, element):
    bounds = sorted({SCALARS[element](dice) for _ in range(2)}, key=datetime.datetime.fromisoformat)
    return f"[{dice.choice([bounds[0], 'UNBOUNDED'])}, {dice.choice([*bounds[1:], 'UNBOUNDED'])})"


SCALARS = {
    "BOOL": lambda dice: dice.random() < 0.5,
    "INT64": lambda dice: dice.choice([0, -1, 2**63 - 1, -(2**63), 2**53 + 1, dice.randrange(-(10**9), 10**9)]),
    "FLOAT64": _float,
    "NUMERIC": lambda dice: _decimal(dice, 29, 9),
    "BIGNUMERIC": lambda dice: _decimal(dice, 38, 38),
    "STRING": lambda dice: dice.choice(TEXTS),
    "BYTES": lambda dice: base64.b64encode(dice.randbytes(dice.choice([0, 1, 2, 3, 40]))).decode(),
    "DATE": lambda dice: _moment(dice).date().isoformat(),
    "TIME": lambda dice: _moment(dice).time().isoformat(),
    "DATETIME": lambda dice: _moment(dice).isoformat(),
    "TIMESTAMP": lambda dice: _moment(dice).isoformat() + "Z",
    "GEOGRAPHY": lambda dice: dice.choice(["POINT(1 2)", "LINESTRING(0 0, 1.5 -2)"]),
    "JSON": lambda dice: dice.choice(
        [{}, [], [[1], None], {"a": {"b": dice.choice(TEXTS)}}, 7, 1.5, True, "text", "1"]
    ),
    "INTERVAL": lambda dice: dice.choice(["0-0 0 0:0:0", "1-2 3 4:5:6.789", "-10000-0 -3660000 -87840000:0:0"]),
}
TYPES = [*SCALARS, "RANGE"]


def random_schema(dice, types=None, depth=0):
    """A column of each of `types`, or of a few, in random modes, and records of more."""
    kinds = [*(types or dice.sample(TYPES, dice.randint(1, 3))), *["RECORD"] * dice.randint(depth == 0, 2 - depth)]
    fields = []
    for number, kind in enumerate(kinds):
        mode = dice.choice(["NULLABLE", "NULLABLE", "REQUIRED", "REPEATED"])
        field = {"name": f"{dice.choice(NAMES)}{number}", "type": kind, "mode": mode}
        if kind == "RECORD":
            field["fields"] = random_schema(dice, depth=depth + 1)
        elif kind == "RANGE":
            field["rangeElementType"] = {"type": dice.choice(["DATE", "DATETIME", "TIMESTAMP"])}
        fields.append(field)
    return fields


def random_row(dice, fields):
    def value(field):
        if field["type"] == "RECORD":
            return random_row(dice, field["fields"])
        if field["type"] == "RANGE":
            return _range(dice, field["rangeElementType"]["type"])
        return SCALARS[field["type"]](dice)

    def cell(field):
        if field["mode"] == "REPEATED":
            return [value(field) for _ in range(dice.choice([0, 1, 2, 3]))]
        return None if field["mode"] == "NULLABLE" and dice.random() < 0.25 else value(field)

    return {field["name"]: cell(field) for field in fields}


def ndjson(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def parse_ndjson(text):
    return [json.loads(line) for line in text.split("\n") if line]
