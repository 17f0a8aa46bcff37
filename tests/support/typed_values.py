"""Compares what pyarrow or fastavro read from a file with what bqhaul loaded from it."""

import base64
import datetime
import decimal
import json
import math
import uuid


def _as_members(value):
    """A map is loaded as a list of keys and values."""
    if isinstance(value, tuple):
        return dict(zip(("key", "value"), value, strict=True))
    return value


def same(source, loaded):
    """Whether a value of pyarrow's or fastavro's is the one that `read --format ndjson` printed."""
    source = _as_members(source)
    if source is None or loaded is None:
        return source is None and loaded in (None, [])
    if isinstance(source, dict) and isinstance(loaded, list):
        return same(list(source.items()), loaded)
    if isinstance(source, dict):
        return isinstance(loaded, dict) and same(list(source.values()), list(loaded.values()))
    if isinstance(source, list):
        return isinstance(loaded, list) and len(source) == len(loaded) and all(map(same, source, loaded))
    if isinstance(source, float):
        return math.isnan(source) if loaded == "NaN" else source == float(loaded)
    if isinstance(source, bytes):
        return base64.b64encode(source).decode() == loaded
    if isinstance(source, datetime.datetime):
        # Parquet's INT96 is a moment in UTC, which pyarrow gives without a zone.
        moment = datetime.datetime.fromisoformat(loaded)
        return moment.replace(tzinfo=moment.tzinfo if source.tzinfo else None) == source
    if isinstance(source, datetime.date | datetime.time):
        return source.isoformat() == loaded
    if isinstance(source, uuid.UUID):
        return str(source) == loaded
    if isinstance(source, decimal.Decimal) or (type(source) is int and isinstance(loaded, str)):
        return source == decimal.Decimal(loaded)
    return type(source) is type(loaded) and source == loaded


def describe(fields):
    """Types by column, such as {"a": "INTEGER", "b": ["STRING"], "c": {"d": "DATE"}}."""

    def kind(field):
        element = describe(field["fields"]) if "fields" in field else field["type"]
        return [element] if field.get("mode") == "REPEATED" else element

    return {field["name"]: kind(field) for field in fields}


def types_of(bqhaul, *words):
    return describe(json.loads(bqhaul("schema", *words).stdout))
