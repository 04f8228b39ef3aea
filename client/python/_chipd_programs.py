"""The commands `chipd` and `taskctl` of the wheel. It is apart so that they need not load NumPy."""

import os
import signal
import sys
from pathlib import Path


def _become(name: str) -> None:
    # Python ignores these, and the program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "chipd" / "bin" / name, [name, *sys.argv[1:]])


def chipd() -> None:
    _become("chipd")


def taskctl() -> None:
    _become("taskctl")
