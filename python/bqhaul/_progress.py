"""The progress bar, in a terminal or a notebook."""

import shutil
import sys
from collections.abc import Callable

from bqhaul._reports import Progress

ProgressOption = bool | Callable[[Progress], None] | None


def _is_watched() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


class Display:
    """Notebooks obey a carriage return but no escape that erases, so each line is padded over the last."""

    def __init__(self, option: ProgressOption) -> None:
        self._callback = option if callable(option) else None
        self._draws = option is True or (option is None and _is_watched())
        self._width = 0

    def show(self, progress: Progress) -> None:
        if self._callback:
            self._callback(progress)
        elif self._draws:
            line = progress.text[: shutil.get_terminal_size().columns - 1]
            print("\r" + line.ljust(self._width), end="", file=sys.stderr, flush=True)
            self._width = len(line)

    def erase(self) -> None:
        if self._width:
            print("\r" + " " * self._width + "\r", end="", file=sys.stderr, flush=True)
            self._width = 0
