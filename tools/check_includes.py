"""Checks that includes point down the lists in the files named layers.txt.

A layers.txt lists the subfolders of its folder, one on each line, each with the sentence that
describes it. `.` stands for the folder's own files. Code may include from its own entry and from
entries on later lines. An entry that starts with `|` stands beside the one before it, and neither
of the two may include from the other.
"""

import functools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'^#include (?:"([^"]+)"|<(chipd/[^>]+)>)', re.MULTILINE)


@functools.cache
def read_depths(folder: Path) -> dict[str, int] | None:
    """Returns how deep each entry of the folder's list lies, or None if it has no list."""
    listing = folder / "layers.txt"
    if not listing.exists():
        return None
    depths: dict[str, int] = {}
    depth = 0
    for line in listing.read_text().splitlines():
        if not line or line.startswith(("#", " ")):
            continue
        if not line.startswith("|"):
            depth += 1
        depths[line.removeprefix("|").split()[0]] = depth
    return depths


def entry_of(path: Path, folder: Path) -> str:
    """Returns the entry of the folder's list that holds the file."""
    parts = path.relative_to(folder).parts
    return parts[0] + "/" if len(parts) > 1 else "."


def find_fault(source: Path, header: Path) -> str | None:
    """Returns why the source may not include the header, or None if it may."""
    folder = next(parent for parent in source.parents if parent in header.parents)
    own, other = entry_of(source, folder), entry_of(header, folder)
    depths = read_depths(folder)
    if own == other or depths is None:
        return None
    for entry in own, other:
        if entry not in depths:
            return f"{folder / 'layers.txt'} does not list {entry}"
    if depths[own] >= depths[other]:
        return f"{other} does not lie below {own} in {folder / 'layers.txt'}"
    return None


def find_faults(source: Path) -> Iterator[str]:
    for quoted, public in INCLUDE.findall(source.read_text()):
        places = [source.parent / quoted, Path(quoted)] if quoted else [Path("include", public)]
        header = next((place for place in places if place.is_file()), None)
        fault = header and find_fault(source, header.resolve().relative_to(Path.cwd()))
        if fault:
            yield f"{source}: it includes {header}, but {fault}"


if __name__ == "__main__":
    faults = [fault for name in sys.argv[1:] for fault in find_faults(Path(name))]
    sys.exit("\n".join(faults) or None)
