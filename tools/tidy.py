"""Run clang-tidy on the project's sources, skipping each whose text and headers passed before."""

import argparse
import hashlib
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE_ROOTS = [ROOT, ROOT / "src", ROOT / "include", ROOT / "tests/unit"]
INCLUDE = re.compile(r'^#include ["<](.+\.(?:h|cc))[">]', re.MULTILINE)


@cache
def own_includes(path: Path) -> list[Path]:
    names = INCLUDE.findall(path.read_text(encoding="utf-8"))
    return [root / name for name in names for root in [path.parent, *INCLUDE_ROOTS] if (root / name).is_file()]


def fingerprint(source: Path) -> str:
    """A hash of everything in the project that can change the verdict on `source`."""
    seen = {source}
    pending = [source]
    while pending:
        fresh = set(own_includes(pending.pop())) - seen
        seen |= fresh
        pending += fresh
    digest = hashlib.sha256()
    for path in [ROOT / ".clang-tidy", ROOT / "environment.yml", *sorted(seen)]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def check(source: Path, build: Path, passed: Path) -> bool:
    mark = passed / fingerprint(source)
    if mark.exists():
        return True
    # GCC finds the environment's headers unasked, so the compile commands do not name them.
    extra = [f"--extra-arg=-isystem{sys.prefix}/include", "--extra-arg=-Wno-unknown-warning-option"]
    command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", *extra, "-p", str(build), str(source)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        print(result.stdout or result.stderr, flush=True)
        return False
    mark.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    commands = json.loads((args.build / "compile_commands.json").read_text(encoding="utf-8"))
    sources = sorted({Path(command["file"]) for command in commands})
    with ThreadPoolExecutor(args.jobs) as pool:
        verdicts = list(pool.map(lambda source: check(source, args.build, args.cache), sources))
    print(f"clang-tidy: {verdicts.count(True)} of {len(verdicts)} units are clean")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
