"""The `bqhaul` command of an installed package."""

import os
import signal
import sys

from bqhaul._executable import environment, executable


def main() -> None:
    # Python ignores these two, and every program that it starts would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execve(executable(), ["bqhaul", *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()
