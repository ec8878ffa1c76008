"""What utils/builds needs of a project, and the compilers that build it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..host import CLANG, CLANGXX, TARGET
from ..linkers import GNU_LD, LLD


@dataclass(frozen=True)
class Compiler:
    c: list[str]
    cxx: list[str]
    lto: str
    reference: str = "lld"  # the key in REFERENCE_LINKERS of the linker to compare with
    tool_prefix: str = "llvm-"  # of an ar, ranlib and nm that can read the compiler's objects


COMPILERS = {
    "clang": Compiler(CLANG, CLANGXX, "none"),
    "clang-full": Compiler(CLANG, CLANGXX, "full"),
    "clang-thin": Compiler(CLANG, CLANGXX, "thin"),
    "gcc": Compiler([f"{TARGET}-gcc"], [f"{TARGET}-g++"], "none"),
    # lld cannot load GCC's plugin.
    "gcc-lto": Compiler([f"{TARGET}-gcc"], [f"{TARGET}-g++"], "full", "bfd", f"{TARGET}-gcc-"),
}
REFERENCE_LINKERS = {"lld": LLD, "bfd": GNU_LD}


@dataclass(frozen=True)
class Build:
    tree: Path
    compiler: Compiler
    linker_option: str  # the compiler's -B option that selects the linker

    @property
    def log(self) -> Path:
        return self.tree / "build.log"


# For each test that passed, whatever else about its run must not depend on the linker.
Passes = dict[str, str]


@dataclass(frozen=True)
class Project:
    build: Callable[[Build], None]
    test: Callable[[Path], Passes]
