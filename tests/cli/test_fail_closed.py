"""The tests' own runners: a case that did not run never counts as passed."""

import os
import subprocess
import sys
import unittest

from support.shell import BUILD, ROOT, enter_scratch_folder, write

PASSED, FAILED, SKIPPED = 0, 1, 77
PYTHON_CASES = """import unittest
from support.shell import enter_scratch_folder
def setUpModule():
    enter_scratch_folder(with_worker={with_worker})
class Cases(unittest.TestCase):
    def test_passes(self): pass
    def test_skips(self): self.skipTest("for a reason")
    def test_fails(self): self.fail()
"""


def setUpModule():
    enter_scratch_folder(with_worker=False)


def run(*command, **variables):
    variables = {"PYTHONPATH": str(ROOT / "tests"), "CHIPD_TEST_LEAVE_OUT": ""} | variables
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def run_python(leave_out, with_worker=False, **variables):
    path = write("test_sample.py", PYTHON_CASES.format(with_worker=with_worker))
    runner = [sys.executable, "-B", ROOT / "tests/support/run_cases.py", "unittest"]
    return run(*runner, os.path.abspath(path), CHIPD_TEST_LEAVE_OUT=leave_out, **variables)


class Cases(unittest.TestCase):
    def test_a_python_file_passes_only_if_all_of_its_cases_ran(self):
        self.assertEqual(run_python("test_skips,test_fails").returncode, PASSED)
        self.assertEqual(run_python("").returncode, FAILED)
        self.assertEqual(run_python("Cases").returncode, FAILED)
        done = run_python("test_fails")
        self.assertEqual(done.returncode, SKIPPED)
        self.assertIn("skipped: test_sample.Cases.test_skips: for a reason", done.stdout)

    def test_a_c_program_passes_only_if_all_of_its_cases_ran(self):
        program = BUILD / "tests/sample_cases"
        for leave_out, wanted in [
            ("skips,breaks", PASSED),
            ("breaks", SKIPPED),
            ("", FAILED),
            ("passes,skips,breaks", FAILED),
        ]:
            self.assertEqual(run(program, CHIPD_TEST_LEAVE_OUT=leave_out).returncode, wanted)


class Devices(unittest.TestCase):
    def statuses_with_driver(self, name, init, version):
        """The two are the bodies of the functions that a stand-in for CUDA's driver has."""
        source = f"""int cuInit(unsigned flags) {{ {init} }}
            int cuDriverGetVersion(int *version) {{ {version} }}"""
        compiler = ["cc", "-shared", "-fPIC", "-o", f"{name}/libcuda.so.1"]
        subprocess.run([*compiler, write(f"{name}/driver.c", source)], check=True)
        variables = {"CHIPD_TEST_DEVICE": "cuda", "LD_LIBRARY_PATH": os.path.abspath(name)}
        in_c = run(BUILD / "tests/test_profiles", **variables)
        in_python = run_python("test_skips,test_fails", with_worker=True, **variables)
        return in_c.returncode, in_python.returncode

    def test_a_driver_that_has_no_device_is_a_skip(self):
        got = self.statuses_with_driver("absent", "return 100;", "return 0;")
        self.assertEqual(got, (SKIPPED, SKIPPED))

    def test_a_device_that_does_not_open_is_a_failure(self):
        got = self.statuses_with_driver("broken", "return 999;", "return 0;")
        self.assertEqual(got, (FAILED, FAILED))

    def test_an_executor_that_crashes_as_it_opens_the_device_is_a_failure(self):
        got = self.statuses_with_driver("crashes", "return 0;", "__builtin_trap();")
        self.assertEqual(got, (FAILED, FAILED))


if __name__ == "__main__":
    unittest.main()
