"""Runs tests in Python for ctest, so that they pass only if all of their cases have run.

    run_cases.py unittest FILE
    run_cases.py pytest FILE-OR-FOLDER

It exits with 1 if a case failed or none ran, and with 77 if a case was skipped or the device that
CHIPD_TEST_DEVICE names is absent. cases.c does the same for the tests in C.
"""

import importlib
import os
import subprocess
import sys
import unittest
from pathlib import Path

SKIPPED = 77
# See left_out.cmake.
LEFT_OUT = set(os.environ.get("CHIPD_TEST_LEAVE_OUT", "").split(","))


def is_left_out(*names):
    """A case goes by its own name, and by that of its class."""
    if LEFT_OUT.isdisjoint(names):
        return False
    print("left out:", names[-1])
    return True


def cases_of(suite):
    for each in suite:
        yield from cases_of(each) if isinstance(each, unittest.TestSuite) else [each]


def run_unittest(path):
    """Returns whether all that ran passed, and the cases that were skipped."""
    # The folder of the test, and the one that holds the package `support`.
    sys.path[:1] = [str(path.parent), str(Path(__file__).resolve().parents[1])]
    found = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(path.stem))
    chosen = [case for case in cases_of(found) if not is_left_out(*case.id().split(".")[-2:])]
    result = unittest.TextTestRunner(verbosity=2).run(unittest.TestSuite(chosen))
    # A case that is expected to fail shows nothing either.
    skipped = [f"{case.id()}: {why}" for case, why in result.skipped + result.expectedFailures]
    if not chosen:
        print("no case ran")
    return result.wasSuccessful() and bool(chosen), skipped


class PytestPlugin:
    def __init__(self):
        self.skipped = []

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if not is_left_out(item.originalname, item.name)]

    def pytest_runtest_logreport(self, report):
        if report.skipped:
            self.skipped.append(f"{report.nodeid}: {report.longreprtext}")

    pytest_collectreport = pytest_runtest_logreport


def run_pytest(path):
    """Returns the same as run_unittest."""
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    os.environ.pop("PYTEST_ADDOPTS", None)
    import pytest

    del sys.path[0]
    plugin = PytestPlugin()
    status = pytest.main(["-q", "--durations=3", str(path)], plugins=[plugin])
    is_skipped_whole = status == pytest.ExitCode.NO_TESTS_COLLECTED and bool(plugin.skipped)
    return status == pytest.ExitCode.OK or is_skipped_whole, plugin.skipped


def main(framework, path):
    if device := os.environ.get("CHIPD_TEST_DEVICE"):
        probe = Path(os.environ["CHIPD_BUILD"], "tests/has_device")
        if subprocess.run([probe, device]).returncode == SKIPPED:
            print(f"skipped: all cases, since this host has no device '{device}'")
            return SKIPPED
    passed, skipped = {"unittest": run_unittest, "pytest": run_pytest}[framework](Path(path))
    for each in skipped:
        print("skipped:", each)
    if not passed:
        return 1
    return SKIPPED if skipped else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
