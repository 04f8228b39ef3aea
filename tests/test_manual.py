"""The README and docs/, as a newcomer would follow them.

The pages run in the order of docs/README.md, in one folder that looks like a checkout. So a page
may use the files that earlier pages have made.

- A page's `sh` blocks run in one shell. Its `python` blocks then run in one interpreter.
- An `output` block has lines that the block before it must print, in order. `...` is any text.
- A `c` block is saved if its first line is a comment with a file's name.
- An `ini` block is checked as a config file.

A line that ends in `# prints TEXT` must print that text itself. A command that ends in
`# exits with N` must exit with that status. The amount of white space never matters.
"""

import contextlib
import itertools
import os
import re
import signal
import subprocess
import sys
import unittest
from pathlib import Path

from support.shell import BUILD, ROOT, enter_scratch_folder, start_worker

README = ROOT / "README.md"
CONTENTS = ROOT / "docs/README.md"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# The examples' output is cut into pieces at this line.
CUT = "--- cut here ---"
PRINT_CUT = {"sh": f"echo '{CUT}'\n", "python": f"print('{CUT}', flush=True)\n"}
SHELL = """set -euo pipefail
trap 'for job in $(jobs -p); do kill $job; done; wait' EXIT
"""
AWAIT = "until taskctl status {} 2>&1 | grep ready >/dev/null; do kill -0 $!; sleep 0.02; done\n"


def setUpModule():
    enter_scratch_folder(with_worker=False)
    for name in "kernels", "examples", "include":
        os.symlink(ROOT / name, name)
    os.symlink(BUILD, "build")
    os.environ["POCL_DEVICES"] = "pthread pthread"


def blocks(page, language):
    return [text for kind, text in BLOCK.findall(page.read_text()) if kind == language]


def prose(page):
    return BLOCK.sub("", page.read_text())


def links(page):
    """Returns the file and the anchor of each relative link."""
    found = []
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            found.append(((page.parent / path).resolve() if path else page, anchor))
    return found


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def manual_pages():
    """Returns the pages that the contents list, in that order."""
    return [page for page, _ in links(CONTENTS) if page.parent.parent == CONTENTS.parent]


def all_pages():
    return [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("tests/*/README.md")]


class Script:
    """A page's examples in one language, with a cut around each piece of output to be checked."""

    def __init__(self, page, language):
        self.language = language
        self.text = ""
        # For each piece of the output, the lines that it must hold.
        self.expected = []
        previous = None
        for kind, text in BLOCK.findall(page.read_text()):
            if kind == language:
                self.add_block(text)
            elif kind == "output" and previous == language:
                self.expected[-1] = text.splitlines()
            previous = kind

    def cut(self, expected=(), indent=""):
        self.text += indent + PRINT_CUT[self.language]
        self.expected.append(list(expected))

    def add_block(self, text):
        # A backslash continues a command on the next line.
        for command in re.findall(r"(?:.*\\\n)*.*\n", text):
            indent = re.match(" *", command)[0]
            if promise := re.search(r"# prints (.*)", command):
                self.cut(indent=indent)
                self.text += command
                self.cut([promise[1]], indent)
            else:
                self.text += re.sub(r"# exits with (\d+)", r"&& exit 99 || [ $? = \1 ]", command)
            if worker := re.search(r"--listen (\S+).*&$", command):
                self.text += AWAIT.format(worker[1])
        self.cut()


def find_missing(lines, printed):
    """Returns the first of the lines that was not printed in its turn, or None."""
    rest = " ".join(printed.split())
    for line in lines:
        parts = " ".join(line.split()).split("...")
        # A number must not match a part of a longer one.
        found = re.search(r"(?<![\w.-])" + ".*?".join(map(re.escape, parts)) + r"(?!\w)", rest)
        if not found:
            return line
        rest = rest[found.end() :]
    return None


class Manual(unittest.TestCase):
    def follow(self, page):
        for text in blocks(page, "c"):
            if named := re.match(r"/\* (\w+\.c) \*/\n", text):
                Path(named[1]).write_text(text)
        shell, python = Script(page, "sh"), Script(page, "python")
        # The Python comes last, and so finds the workers that the page has started.
        script = SHELL + shell.text + ('"$0" -c "$1"\n' if python.text else "")
        with open("printed.txt", "w") as output:
            process = subprocess.Popen(
                ["bash", "-c", script, sys.executable, python.text],
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            process.wait(timeout=120)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        printed = Path("printed.txt").read_text()
        self.assertEqual(process.returncode, 0, printed)
        pieces = printed.split(CUT)[:-1]
        for lines, piece in zip(shell.expected + python.expected, pieces, strict=True):
            self.assertIsNone(find_missing(lines, piece), piece)

    def test_the_examples_print_what_they_say(self):
        self.follow(README)
        os.environ["PATH"] = f"{BUILD}/bin:{os.environ['PATH']}"
        os.environ["CHIPD_WORKER"] = start_worker("default.sock")
        for page in manual_pages():
            with self.subTest(page.name):
                self.follow(page)

    def test_a_wrong_example_fails(self):
        for wrong in (
            "```sh\necho 130  # prints 30\n```",
            "```sh\necho 7\ntrue  # prints 7\n```",
            "```sh\necho 7\n```\n```sh\ntrue\n```\n```output\n7\n```",
            "```sh\necho 1; echo 2\n```\n```output\n2\n1\n```",
            "```sh\ntrue  # exits with 4\n```",
            "```sh\nfalse  # exits with 4\n```",
            "```python\nprint(7)\nprint(8)  # prints 7\n```",
        ):
            Path("wrong.md").write_text(wrong)
            with self.subTest(wrong), self.assertRaises(AssertionError):
                self.follow(Path("wrong.md"))

    def test_each_example_says_what_it_prints(self):
        for page in [README, *manual_pages()]:
            found = BLOCK.findall(page.read_text())
            for (kind, text), (kind_after, _) in itertools.pairwise([*found, ("", "")]):
                # The test waits until a worker that an example starts is ready.
                starts_workers = all(line.endswith("&") for line in text.splitlines())
                if kind in PRINT_CUT and not starts_workers:
                    self.assertTrue("# prints" in text or kind_after == "output", (page, text))

    def test_no_example_expects_the_zeros_that_an_empty_kernel_would_leave(self):
        for page in [README, *manual_pages()]:
            for text in blocks(page, "sh") + blocks(page, "shell"):
                self.assertNotRegex(text, r"--expect[ =]'?\w+=\w+:\d", page.name)

    def test_the_config_files_are_sound(self):
        texts = [text for page in manual_pages() for text in blocks(page, "ini")]
        self.assertTrue(texts)
        for text in texts:
            # The package's group need not exist on this host.
            Path("example.conf").write_text(text.replace("chipd-users", "root"))
            subprocess.run([BUILD / "bin/chipd", "--check-config", "example.conf"], check=True)

    def test_each_link_leads_somewhere(self):
        broken = []
        for page in all_pages():
            for target, anchor in links(page):
                if not target.exists() or (anchor and anchor not in anchors(target)):
                    broken.append(f"{page.relative_to(ROOT)}: {target} {anchor}")
        self.assertEqual(broken, [], "\n".join(broken))

    def test_the_contents_and_the_readme_list_each_page(self):
        # The internals have contents of their own.
        pages = set(ROOT.glob("docs/*/*.md")) - set(ROOT.glob("docs/internals/[a-z]*.md"))
        self.assertEqual(set(manual_pages()), pages)
        self.assertEqual(pages - {target for target, _ in links(README)}, set())

    def test_the_reference_has_each_verb_option_setting_and_error(self):
        def help_of(program, *words):
            return subprocess.check_output([BUILD / "bin" / program, *words, "--help"], text=True)

        statuses = re.findall(r"CHIPD_ERR_(\w+) =", (ROOT / "include/chipd/types.h").read_text())
        settings = re.findall(r"^  --([\w-]+)(?![\w,])", help_of("chipd"), re.MULTILINE)
        for names, pages in (
            (re.findall(r"^  (\w+) ", help_of("taskctl"), re.MULTILINE), ["reference/taskctl.md"]),
            (
                re.findall(r"^  (-[\w-]+)", help_of("taskctl", "submit"), re.MULTILINE),
                ["reference/taskctl.md", "operating/tls.md"],
            ),
            (settings, ["operating/settings.md", "operating/users.md"]),
            ([name.lower() for name in statuses], ["operating/errors.md"]),
        ):
            text = "".join(prose(ROOT / "docs" / page) for page in pages)
            words = set(re.findall(r"\w[\w-]*", " ".join(re.findall(r"`([^`]*)`", text))))
            self.assertTrue(names, pages)
            self.assertEqual({name.lstrip("-") for name in names} - words, set(), pages)

    def test_the_chart_is_of_the_recorded_figures(self):
        command = [sys.executable, ROOT / "bench/chart.py", ROOT / "docs/speed.json"]
        self.assertEqual(subprocess.check_output(command), (ROOT / "docs/speed.svg").read_bytes())


if __name__ == "__main__":
    unittest.main()
