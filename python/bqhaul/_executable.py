"""Where the executable is, and what it needs around it."""

import os
from pathlib import Path

from bqhaul._errors import Error

_BUNDLE = Path(__file__).parent / "_bundle"

# The wheel's copies serve where the system has none, as in a slim container.
_DATA = [("SSL_CERT_FILE", "/etc/ssl/certs", "cacert.pem"), ("TZDIR", "/usr/share/zoneinfo", "zoneinfo")]


def executable() -> str:
    path = os.environ.get("BQHAUL_EXECUTABLE") or str(_BUNDLE / "bin/bqhaul")
    if not os.access(path, os.X_OK):
        raise Error(f"there is no executable {path}", "Install the wheel, or name one in BQHAUL_EXECUTABLE.")
    return path


def environment() -> dict[str, str]:
    variables = dict(os.environ)
    for name, system, ours in _DATA:
        if _BUNDLE.is_dir() and not (os.path.isdir(system) and os.listdir(system)):
            variables.setdefault(name, str(_BUNDLE / "share" / ours))
    return variables
