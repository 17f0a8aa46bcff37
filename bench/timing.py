"""Times whole processes."""

import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float


def run(words: Sequence[str | Path], stdin: int | None = None) -> Timing:
    """Raises CalledProcessError, with the last of its standard error, if the command fails."""
    start = time.perf_counter()
    process = subprocess.Popen(words, stdin=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert process.stderr is not None
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words, stderr=errors[-500:])
    return Timing(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)


def best(words: Sequence[str | Path], runs: int, output: Path | None = None) -> Timing:
    """The fastest of several runs. `output` is removed before each, so that none pays to replace it."""
    timings = []
    for _ in range(runs):
        if output is not None:
            output.unlink(missing_ok=True)
        timings.append(run(words))
    return min(timings, key=lambda timing: timing.seconds)


def use_cpus(count: int) -> None:
    """Gives this process, and all that it starts, that many CPUs. Each program sizes its threads by them."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])
