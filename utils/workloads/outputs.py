"""Finds the programs and libraries in a build tree, and puts them through ELF tools."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .host import TARGET, attempt, run

# e_type and e_machine: an executable or a shared object, for AArch64.
LINKED_KINDS = (b"\x02\x00\xb7\x00", b"\x03\x00\xb7\x00")
PROBE_FOLDERS = {"CMakeFiles", "meson-private"}
# Symbols' names and numbers. A static program's ifuncs are in .rela.plt, or for lld in .rela.dyn.
INCIDENTAL_TEXT = re.compile(r"\(.*?\)|0x[0-9a-f]+| *\d+|(?<=\.rela)\.(?:plt|dyn)")


class Section(NamedTuple):
    name: str
    size: int
    flags: str


def is_linked(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as stream:
        header = stream.read(20)
    return header.startswith(b"\x7fELF") and header[16:] in LINKED_KINDS


def linked_files(tree: Path) -> list[Path]:
    return [file for file in sorted(tree.rglob("*"))
            if PROBE_FOLDERS.isdisjoint(file.relative_to(tree).parts) and is_linked(file)]


def made_by_another_linker(files: list[Path], mark: str) -> list[Path]:
    """Guards against a build system that quietly used its default linker."""
    return [file for file in files
            if mark not in run(["llvm-readelf", "--string-dump=.comment", file]).lower()]


def sections(file: Path) -> list[Section]:
    headers = run(["llvm-readelf", "--section-headers", "--wide", file])
    rows = re.findall(r"^ *\[ *[1-9]\d*\] (\S+) +\S+ +\w+ \w+ (\w+) \w+ +([A-Za-z]*)",
                      headers, re.M)
    return [Section(name, int(size, 16), flags) for name, size, flags in rows]


def complaints(file: Path, verifies_dwarf: bool) -> Iterator[str]:
    result = attempt(["eu-elflint", "--gnu-ld", "--quiet", file])
    yield from (result.stdout + result.stderr).splitlines()
    if verifies_dwarf:
        result = attempt(["llvm-dwarfdump", "--verify", file])
        yield from re.findall(r"^(?:warning|error): .*", result.stdout + result.stderr, re.M)


def lint(files: list[Path], verifies_dwarf: bool = True) -> dict[str, str]:
    """Each kind of complaint by eu-elflint and llvm-dwarfdump, with one example."""
    kinds: dict[str, str] = {}
    for file in files:
        for line in complaints(file, verifies_dwarf):
            kinds.setdefault(INCIDENTAL_TEXT.sub("", line), f"{file}: {line}")
    return kinds


def new_complaints(ours: dict[str, str], theirs: dict[str, str]) -> list[str]:
    return [example for kind, example in ours.items() if kind not in theirs]


def copy_and_strip(files: list[Path]) -> list[str]:
    """Rewrites the files in place with GNU objcopy and then strip. Returns their warnings."""
    warnings = []
    for file in files:
        for tool in ("objcopy", "strip"):
            result = attempt([f"{TARGET}-{tool}", file])
            warnings += result.stderr.splitlines()
    return warnings
