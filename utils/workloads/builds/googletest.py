"""googletest and its own test suite, through CMake."""

import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from .. import sources
from ..host import CORES, LTO_FLAGS, QEMU, attempt, install, run_long
from ..outputs import linked_files
from .project import Build, Passes, Project


def build(shared: bool, job: Build) -> None:
    """Both kinds are compiled position-independent, so that ccache serves one from the other."""
    install("ninja-build")
    c, cxx = job.compiler.c, job.compiler.cxx
    flags = ["-O0", "-w", *LTO_FLAGS[job.compiler.lto]]
    settings = {
        "CMAKE_SYSTEM_NAME": "Linux", "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_C_COMPILER": c[0], "CMAKE_C_FLAGS": " ".join([*c[1:], *flags]),
        "CMAKE_CXX_COMPILER": cxx[0], "CMAKE_CXX_FLAGS": " ".join([*cxx[1:], *flags, "-fPIC"]),
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CMAKE_EXE_LINKER_FLAGS": job.linker_option, "CMAKE_SHARED_LINKER_FLAGS": job.linker_option,
        "BUILD_SHARED_LIBS": "ON" if shared else "OFF", "BUILD_GMOCK": "OFF",
        "gtest_build_tests": "ON", "PYTHON_EXECUTABLE": sys.executable,
        "Python_EXECUTABLE": sys.executable,
    }
    run_long("configuring", ["cmake", "-GNinja", "-S", sources.googletest(), "-B", job.tree,
                             *(f"-D{name}={value}" for name, value in settings.items())], job.log)
    run_long("building", ["ninja", "-C", job.tree, f"-j{CORES}"], job.log)


@contextmanager
def programs_behind_qemu(tree: Path) -> Iterator[None]:
    """The tests start programs, and restart themselves, by name: a script stands in for each."""
    programs = {file: file.with_suffix(".aarch64") for file in linked_files(tree)
                if ".so" not in file.name}
    for script, program in programs.items():
        script.rename(program)
        script.write_text(f'#!/bin/sh\nexec {shlex.join(QEMU)} -0 "$0" '
                          f'{shlex.quote(str(program))} "$@"\n')
        script.chmod(0o755)
    try:
        yield
    finally:
        for script, program in programs.items():
            program.replace(script)


def test(tree: Path) -> Passes:
    with programs_behind_qemu(tree):
        report = attempt(["ctest", f"-j{CORES}", "--timeout", "600"], cwd=tree,
                         env={"PYTHONDONTWRITEBYTECODE": "1"}).stdout
    return dict.fromkeys(re.findall(r"Test +#\d+: (\S+) \.* +Passed", report), "")


STATIC = Project(partial(build, False), test)
SHARED = Project(partial(build, True), test)
