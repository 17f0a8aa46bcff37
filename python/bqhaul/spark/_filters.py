"""Spark's filters as SQL, where the warehouse is sure to keep every row that Spark would."""

import datetime
import decimal
from collections.abc import Mapping
from typing import Any

_COMPARISONS = {
    "EqualTo": "=",
    "GreaterThan": ">",
    "GreaterThanOrEqual": ">=",
    "LessThan": "<",
    "LessThanOrEqual": "<=",
}


class Dialect:
    """GoogleSQL, or DuckDB's for the local warehouse."""

    def __init__(self, local: bool) -> None:
        self._local = local

    def _quoted(self, text: str, mark: str) -> str:
        if self._local:
            return mark + text.replace(mark, mark * 2) + mark
        return mark + "".join(f"\\x{ord(c):02x}" if c in "\\'`" or c < " " else c for c in text) + mark

    def name(self, name: str) -> str:
        return self._quoted(name, '"' if self._local else "`")

    def literal(self, kind: str, value: Any) -> str | None:
        """None for a type that the two compare differently: Spark's NaN is the greatest number, and equals itself."""
        match kind, value:
            case "BOOLEAN", bool():
                return str(value).upper()
            case "INTEGER", int():
                return str(value)
            case "STRING", str() if "\0" not in value:
                return self._quoted(value, "'")
            case "NUMERIC", decimal.Decimal():
                return f"CAST('{value:f}' AS {'DECIMAL(38, 9)' if self._local else 'NUMERIC'})"
            case "DATE", datetime.date():
                return f"DATE '{value.isoformat()}'"
            case "DATETIME", datetime.datetime():
                return f"CAST('{value.isoformat(' ')}' AS DATETIME)"
            case "TIMESTAMP", datetime.datetime() if value.tzinfo:
                return f"CAST('{value.isoformat(' ')}' AS {'TIMESTAMPTZ' if self._local else 'TIMESTAMP'})"
        return None


def condition(test: Any, fields: Mapping[str, dict[str, Any]], dialect: Dialect, negated: bool = False) -> str | None:
    """Filters go by their class's name, since Spark 4.0 has none to import."""
    kind = type(test).__name__
    if kind == "Not":
        inner = condition(test.child, fields, dialect, negated=True)
        return inner and f"NOT ({inner})"
    field = fields.get(test.attribute[0].lower())
    if len(test.attribute) > 1 or field is None or field.get("mode") == "REPEATED":
        return None
    column = dialect.name(field["name"])
    if kind in ("IsNull", "IsNotNull"):
        return f"{column} IS {'NOT ' if kind == 'IsNotNull' else ''}NULL"
    # A collation makes more values equal, and orders them otherwise.
    if field.get("collation") and (negated or kind not in ("EqualTo", "In")):
        return None
    values = [dialect.literal(field["type"], value) for value in (test.value if kind == "In" else [test.value])]
    if not values or None in values:
        return None
    if kind == "In":
        return f"{column} IN ({', '.join(map(str, values))})"
    if kind == "StringStartsWith":
        return f"STARTS_WITH({column}, {values[0]})"
    return f"{column} {_COMPARISONS[kind]} {values[0]}" if kind in _COMPARISONS else None
