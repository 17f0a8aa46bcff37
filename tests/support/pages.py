"""Runs the examples of a page of the docs. test_docs.py gives the conventions."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass

from support.command import EXECUTABLE, ROOT


@dataclass
class Block:
    language: str
    attributes: str
    text: str
    place: str


def blocks_of(page):
    text = page.read_text()
    for block in re.finditer(r"(?ms)^( *)```(\w*)([^\n]*)\n(.*?)^ *```$", text):
        line = text.count("\n", 0, block.start()) + 1
        yield Block(block[2], block[3], re.sub(rf"(?m)^{block[1]}", "", block[4]), f"{page.name}, line {line}")


def matches(expected, actual):
    """Spaces at the ends of lines do not count, and a line of `...` may match no line."""
    expected, actual = (re.sub(r"(?m) +$", "", text).strip("\n") + "\n" for text in (expected, actual))
    lines = expected.splitlines()
    pattern = "".join(".*" if line.strip() == "..." else re.escape(line + "\n") for line in lines)
    return re.fullmatch(pattern.replace(re.escape("..."), ".*"), actual, re.DOTALL) is not None


def run_page(page, folder, env=None, python=sys.executable):
    (folder / "build").mkdir()
    (folder / "build/bqhaul").symlink_to(EXECUTABLE)
    shutil.copytree(ROOT / "examples", folder / "examples")
    env = os.environ | {"BQHAUL_EXECUTABLE": str(EXECUTABLE), "PYTHONPATH": str(ROOT / "python")} | (env or {})
    env["PATH"] = f"{folder / 'build'}:{env['PATH']}"

    def run(*words):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(words, cwd=folder, env=env, text=True, timeout=300, check=False, **streams)

    for block in blocks_of(page):
        if title := re.search(r'title="([^"]+)"', block.attributes):
            (folder / title[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / title[1]).write_text(block.text)
        elif block.language == "python" and "norun" in block.attributes:
            compile(block.text, block.place, "exec")
        elif block.language == "python":
            result = run(python, "-c", block.text)
            assert result.returncode == 0, f"{block.place}:\n{result.stdout}"
        elif block.language == "console":
            assert block.text.startswith("$ "), block.place
            for step in re.split(r"(?m)^\$ ", block.text)[1:]:
                command, expected = re.split(r"(?<!\\)\n", step, maxsplit=1)
                # An export holds for the rest of the page.
                if exported := re.fullmatch(r"export (\w+)=([\w./:-]*)", command):
                    env[exported[1]] = exported[2]
                result = run("bash", "-c", command)
                story = f"{block.place}: {command}\nexited {result.returncode}, printing:\n{result.stdout}"
                assert matches(expected, result.stdout), story
                assert (result.returncode != 0) == bool(re.search(r"(?m)^error:", expected)), story
