"""Runs the fuzz targets: run.py BUILD_FOLDER [SECONDS [TARGET]...].

See docs/project/building.md.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seeds import make_seeds

# So that it can be repeated: compared pointers stay out of the inputs, and leaks are looked for at
# the end only, since looking runs an input again whenever a driver's thread has allocated.
BRIEF = ["-seed=1", "-runs=2000", "-use_cmp=0", "-reload=0", "-detect_leaks=0"]
# Of the targets that mutate bytes, those whose inputs hold no text.
WITHOUT_WORDS = {"packet", "ring", "spirv"}
# A target that runs a second time, in another environment.
VARIANTS = {"executor_discrete": ("executor", {"CHIPD_TEST_DISCRETE": "1"})}


def fuzz(name, folder, seeds, seconds):
    """Prints how it went, and returns whether it found nothing."""
    target, environment = VARIANTS.get(name, (name, {}))
    with tempfile.TemporaryDirectory(prefix="chipd-fuzz-") as scratch:
        start = Path(scratch, "seeds")
        start.mkdir()
        for number, seed in enumerate(seeds[target]):
            (start / str(number)).write_bytes(seed)
        corpus = folder / "corpus" / name if seconds else Path(scratch, "corpus")
        corpus.mkdir(parents=True, exist_ok=True)
        command = [folder / f"fuzz_{target}", corpus, start, "-timeout=20", "-close_fd_mask=3"]
        command += [f"-artifact_prefix={folder}/found/{name}-", "-max_len=8192"]
        command += [f"-max_total_time={seconds}"] if seconds else BRIEF
        if target not in WITHOUT_WORDS:
            command.append(f"-dict={Path(__file__).resolve().with_name('words.dict')}")
        environment = os.environ | environment | {"TMPDIR": scratch}
        environment |= {
            "POCL_CACHE_DIR": str(folder / "pocl"),
            "UBSAN_OPTIONS": "print_stacktrace=1",
        }
        began = time.monotonic()
        done = None
        if target == "executor":
            strictly = environment | {"CHIPD_TEST_SEEDS": "1"}
            check = [command[0], *sorted(start.iterdir())]
            done = subprocess.run(check, env=strictly, stderr=subprocess.PIPE)
        if not done or not done.returncode:
            done = subprocess.run(command, env=environment, stderr=subprocess.PIPE)
    log = done.stderr.decode(errors="replace")
    totals = re.search(r"#(\d+)\s+DONE +cov: (\d+) ft: (\d+)", log)
    if done.returncode or not totals:
        lines = [
            line for line in log.splitlines() if not re.match(r"#\d|\tNEW_FUNC|Executed", line)
        ]
        print(f"{name} FAILED", *lines[-100:], sep="\n", flush=True)
        return False
    took = time.monotonic() - began
    counts = "{:>9} runs, {:>5} edges, {:>6} features".format(*totals.groups())
    print(f"{name:18}{counts}, {took:.1f} s", flush=True)
    return True


def main(build, seconds="0", *names):
    folder = Path(build, "fuzz").resolve()
    known = sorted(path.stem[len("fuzz_") :] for path in Path(__file__).parent.glob("fuzz_*.c"))
    known += VARIANTS
    if not seconds.isdigit() or set(names) - set(known):
        sys.exit(f"Usage: ./dev fuzz [SECONDS [TARGET]...]\nThe targets: {' '.join(known)}")
    (folder / "found").mkdir(exist_ok=True)
    seeds = make_seeds()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(
            pool.map(lambda name: fuzz(name, folder, seeds, int(seconds)), names or known)
        )
    sys.exit(not all(passed))


if __name__ == "__main__":
    main(*sys.argv[1:])
