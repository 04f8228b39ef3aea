"""The README and docs/, as a newcomer would follow them.

A page's `sh` blocks run in one shell and its `python` blocks in one interpreter, in a folder that
looks like a checkout. A `c` block that opens with its file's name is saved.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
import unittest
from pathlib import Path

from support.shell import BUILD, ROOT, enter_scratch_folder, start_worker

# Later pages use the README's files.
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PROMISE = re.compile(r"# prints (.*)")
SHELL = """set -euo pipefail
trap 'for job in $(jobs -p); do kill $job; done; wait' EXIT
"""
AWAIT = "until taskctl status {} 2>&1 | grep ready >/dev/null; do kill -0 $!; sleep 0.02; done\n"


def setUpModule():
    enter_scratch_folder(with_worker=False)
    for name in "kernels", "examples", "bench", "docs":
        os.symlink(ROOT / name, name)
    os.symlink(BUILD, "build")
    os.environ["POCL_DEVICES"] = "pthread pthread"


def blocks(page, language):
    return [text for kind, text in BLOCK.findall(page.read_text()) if kind == language]


def script_of(page):
    """The Python comes last, and so finds the workers that the page has started."""
    script = SHELL
    for text in blocks(page, "sh"):
        script += text + "".join(map(AWAIT.format, re.findall(r"--listen (\S+).*&\n", text)))
    return script + '"$0" -c "$1"\n'


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


class Manual(unittest.TestCase):
    def follow(self, page):
        for text in blocks(page, "c"):
            if named := re.match(r"/\* (\w+\.c) \*/\n", text):
                Path(named[1]).write_text(text)
        script, python = script_of(page), "\n".join(blocks(page, "python"))
        shell = subprocess.Popen(
            ["bash", "-c", script, sys.executable, python],
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        try:
            printed = shell.communicate(timeout=120)[0]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        self.assertEqual(shell.returncode, 0, printed)
        promises = PROMISE.findall(script + python)
        # Each in its turn, so that one line of output cannot keep two promises.
        for promise in promises:
            self.assertIn(promise, printed)
            printed = printed.partition(promise)[2]
        return len(promises)

    def test_the_examples_do_what_they_say(self):
        self.assertGreater(self.follow(PAGES[0]), 0)
        os.environ["PATH"] = f"{BUILD}/bin:{os.environ['PATH']}"
        os.environ["CHIPD_WORKER"] = start_worker("default.sock")
        for page in PAGES[1:]:
            with self.subTest(page.name):
                self.follow(page)

    def test_no_example_expects_the_zeros_that_an_empty_kernel_would_leave(self):
        for page in PAGES:
            for text in blocks(page, "sh") + blocks(page, "shell"):
                self.assertNotRegex(text, r"--expect[ =]'?\w+=\w+:\d", page.name)

    def test_each_link_leads_somewhere_and_the_readme_lists_each_page(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), (page.name, path))
                self.assertTrue(not anchor or anchor in anchors(target), (page.name, path, anchor))
        for page in PAGES[1:]:
            self.assertIn(f"](docs/{page.name}) |", PAGES[0].read_text())

    def test_the_chart_is_of_the_recorded_figures(self):
        command = [sys.executable, ROOT / "bench/chart.py", ROOT / "docs/speed.json"]
        self.assertEqual(subprocess.check_output(command), (ROOT / "docs/speed.svg").read_bytes())


if __name__ == "__main__":
    unittest.main()
