"""Compares a kernel with lld's build of the same configuration."""

import difflib
import re
from collections.abc import Callable
from pathlib import Path

from ..host import run
from ..outputs import sections

LARGEST_IMAGE_RATIO = 1.02


def configuration(results: Path) -> list[str]:
    return (results / ".config").read_text().splitlines()


def output_sections(results: Path) -> list[str]:
    """Leaves out the empty ones, which only lld keeps, and the GOT, which only lld may omit."""
    return [section.name for section in sections(results / "vmlinux")
            if section.size and section.name not in (".got", ".got.plt")]


def initcalls(results: Path) -> list[str]:
    """Each entry of the table of initcalls has a symbol, so their addresses give the order."""
    names = run(["llvm-nm", "--numeric-sort", "--just-symbol-name", results / "vmlinux"]).split()
    return [name for name in names if name.startswith("__initcall__")]


def exported_symbols(results: Path) -> list[str]:
    return sorted((results / "Module.symvers").read_text().splitlines())


ASPECTS: dict[str, Callable[[Path], list[str]]] = {
    "lines of configuration": configuration,
    "output sections": output_sections,
    "initcalls": initcalls,
    "exported symbols": exported_symbols,
}


def linker_warnings(results: Path) -> set[str]:
    log = (results / "build.log").read_text(errors="replace")
    return set(re.findall(r"(?:ld\.\w+|tenon): warning: (.*)", log) +
               re.findall(r"WARNING: (modpost: .*)", log))


def differences(ours: Path, theirs: Path) -> list[str]:
    """Prints what matches, and returns what does not."""
    problems = [f"a warning that lld's build lacks: {warning}"
                for warning in sorted(linker_warnings(ours) - linker_warnings(theirs))]
    for aspect, read in ASPECTS.items():
        expected, found = read(theirs), read(ours)
        if expected and found == expected:
            print(f"the same {len(found)} {aspect} as lld's")
        else:
            changes = difflib.unified_diff(expected, found, "lld", "tenon", n=1, lineterm="")
            problems.append("\n  ".join([f"the {aspect} differ:", *list(changes)[:40]]))
    size, lld_size = ((results / "Image").stat().st_size for results in (ours, theirs))
    print(f"Image has {size:,} bytes, {size / lld_size - 1:+.2%} against lld's")
    if size > lld_size * LARGEST_IMAGE_RATIO:
        problems.append(f"Image is over {LARGEST_IMAGE_RATIO} times the size of lld's")
    return problems
