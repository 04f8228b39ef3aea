"""test_abi.py BUILD [--record]: holds libchipd and the orchestration API against the baselines.

Additions pass. --record renews the baselines once they have passed, which a release should.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).resolve().parent
INCLUDE = HERE.parents[1] / "include"
# The structs whose headers say that they may grow at the end. Nothing holds them in an array.
GROWING = re.compile(
    r"chipd_(\w+_info|\w+_spec|connect_options|run_config|run_report|worker_stats|parameter"
    r"|tensor|orch|orch_api)"
)
ABIDW = """abidw --drop-private-types --drop-undefined-syms --exported-interfaces-only
    --no-architecture --no-corpus-path --no-comp-dir-path --no-elf-needed --short-locs
    --no-show-locs --type-id-style hash""".split()


def describe(library, include=INCLUDE):
    return subprocess.check_output([*ABIDW, "--headers-dir", include, library], text=True)


def describe_orchestrations(include=INCLUDE):
    with tempfile.NamedTemporaryFile() as library:
        source = HERE / "orchestration_abi.c"
        subprocess.run(
            ["cc", "-g", "-shared", f"-I{include}", "-o", library.name, source], check=True
        )
        return describe(library.name, include)


def growing_structs(tree):
    for struct in tree.iter("class-decl"):
        if GROWING.fullmatch(struct.get("name")) and struct.get("size-in-bits"):
            yield struct


def breaks(name, description):
    """What abidiff finds, or "". Its own way to allow growth would hide any change beside that."""
    baseline = HERE / f"{name}.abi"
    old = {struct.get("name"): struct for struct in growing_structs(ElementTree.parse(baseline))}
    new = ElementTree.fromstring(description)
    for struct in growing_structs(new):
        before = old.get(struct.get("name"), struct)
        for added in struct.findall("data-member")[len(before.findall("data-member")) :]:
            struct.remove(added)
            struct.set("size-in-bits", before.get("size-in-bits"))
    known = {value.get("name") for value in ElementTree.parse(baseline).iter("enumerator")}
    for enum in new.iter("enum-decl"):
        for added in [got for got in enum.findall("enumerator") if got.get("name") not in known]:
            enum.remove(added)
    with tempfile.NamedTemporaryFile() as trimmed:
        ElementTree.ElementTree(new).write(trimmed.name)
        # It would call an integer that has become a float harmless.
        command = ["abidiff", "--harmless", "--no-added-syms", baseline, trimmed.name]
        done = subprocess.run(command, capture_output=True, text=True)
    return f"{done.returncode}: {done.stdout}{done.stderr}" if done.returncode else ""


def descriptions():
    return {"libchipd": describe(LIBRARY), "orchestration": describe_orchestrations()}


class Interfaces(unittest.TestCase):
    def test_programs_that_were_built_against_the_baselines_still_work(self):
        for name, description in descriptions().items():
            # Without debugging information, only the symbols' names would be compared.
            self.assertTrue(any(map(len, growing_structs(ElementTree.fromstring(description)))))
            self.assertFalse(found := breaks(name, description), found)

    def after(self, *changes):
        with tempfile.TemporaryDirectory() as folder:
            header = Path(shutil.copytree(INCLUDE, f"{folder}/include"), "chipd/orchestration.h")
            text = header.read_text()
            for pattern, replacement in changes:
                text, count = re.subn(pattern, replacement, text, count=1, flags=re.DOTALL)
                self.assertEqual(count, 1)
            header.write_text(text)
            return breaks("orchestration", describe_orchestrations(header.parents[1]))

    def test_the_check_tells_growth_from_a_break(self):
        appended = r"(struct chipd_orch \{.*?)\};", r"\1 long more; };"
        self.assertEqual(self.after(appended), "")
        self.assertIn("queues", self.after(appended, ("uint32_t queues;", "float queues;")))
        self.assertIn("profile", self.after(("uint32_t profile;", "long more; uint32_t profile;")))
        self.assertIn("chipd_orch_range", self.after(("} chipd_orch_range;", r"long more; \g<0>")))


if __name__ == "__main__":
    LIBRARY = Path(sys.argv[1], "lib/libchipd.so")
    if not unittest.main(argv=sys.argv[:1], exit=False).result.wasSuccessful():
        sys.exit(1)
    if sys.argv[2:] == ["--record"]:
        for name, description in descriptions().items():
            (HERE / f"{name}.abi").write_text(description)
