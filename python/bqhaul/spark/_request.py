"""Spark's options, which are all text, as the executable's."""

import contextlib
import functools
import json
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bqhaul._errors import UsageError
from bqhaul._executable import executable


@functools.cache
def _sections() -> Any:
    return json.loads(subprocess.run([executable(), "help", "--json"], capture_output=True, check=True).stdout)[
        "sections"
    ]


def _names(verb: str, *, of_machine: bool = False, kinds: tuple[str, ...] = ()) -> set[str]:
    options = [
        each for section in _sections() if section["from_environment"] >= of_machine for each in section["options"]
    ]
    options = [each for each in options if verb in each["verbs"] and (not kinds or each["kind"] in kinds)]
    return {each["name"].replace("-", "_") for each in options}


@dataclass(frozen=True)
class Request:
    table: str
    options: dict[str, Any]

    @staticmethod
    def of(given: Mapping[str, str]) -> "Request":
        options: dict[str, Any] = {name.lower().replace("-", "_"): value for name, value in given.items()}
        tables = {options.pop(name) for name in ("path", "table") if name in options}
        if len(tables) != 1:
            raise UsageError("one table must be named, in load(...), save(...) or option('table', ...)")
        lists = ("names", "texts", "pairs")
        for name in options.keys() & (_names("read", kinds=lists) | _names("shard begin", kinds=lists)):
            if options[name].startswith(("[", "{")):
                with contextlib.suppress(ValueError):
                    options[name] = json.loads(options[name])
        return Request(tables.pop(), options)

    @property
    def is_local(self) -> bool:
        return bool(self.options.get("local") or os.environ.get("BQHAUL_LOCAL"))

    def connection(self, verb: str) -> dict[str, Any]:
        """What tickets and slices leave out: the options of the connection and of the machine."""
        return {name: self.options[name] for name in self.options.keys() & _names(verb, of_machine=True)}
