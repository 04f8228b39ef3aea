"""The wheel's commands `chipd` and `taskctl`.

This module is outside the package, so that the commands need not load NumPy.
"""

import os
import signal
import sys
from pathlib import Path


def _exec_program(name: str) -> None:
    """Replaces this process with one of the programs that the wheel carries."""
    # Python ignores these, and the program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "chipd" / "bin" / name, [name, *sys.argv[1:]])


def chipd() -> None:
    """Runs the daemon, with this process's arguments."""
    _exec_program("chipd")


def taskctl() -> None:
    """Runs taskctl, with this process's arguments."""
    _exec_program("taskctl")
