"""What a workload is: a folder of inputs in which `LINKER @args -o out` does one link."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..host import CACHE, QEMU, Command, Failure, attempt, cached, run, say


@dataclass(frozen=True)
class Edit:
    """A function to change before a cached relink."""

    file: str
    function: str
    member: str | None = None  # where `file` is an archive


@dataclass(frozen=True)
class Workload:
    name: str
    group: str
    description: str
    fill: Callable[[Path], None]
    # Exercises an output, given the folder, and returns what must equal lld's result.
    observe: Callable[[Path, Path], str]
    lto: str = "none"
    edits: tuple[Edit, Edit] | None = None  # a function that stays whole, and one that is inlined
    busy_arguments: Sequence[str] | None = None  # for a processor-bound run of the output

    def prepare(self) -> Path:
        def fill(folder: Path) -> None:
            say(f"preparing {self.name}")
            self.fill(folder)

        return cached(CACHE / "bench" / self.name, fill)


def write_arguments(folder: Path, arguments: Sequence[str], name: str = "args") -> None:
    """Writes a response file, one argument a line."""
    escaped = (re.sub(r"""([\s\\'"])""", r"\\\1", argument) for argument in arguments)
    (folder / name).write_text("".join(f"{argument}\n" for argument in escaped))


def without_output(arguments: list[str]) -> list[str]:
    place = arguments.index("-o")
    return arguments[:place] + arguments[place + 2:]


def record_link(folder: Path, driver: Command) -> None:
    """Saves what the compiler driver would pass to its linker."""
    result = attempt([*driver, "-fuse-ld=lld", "-###"], cwd=folder)
    if result.returncode != 0:
        raise Failure(result.stderr)
    write_arguments(folder, without_output(shlex.split(result.stderr.splitlines()[-1])[1:]))


def share(source: Path, folder: Path, name: str | None = None) -> str:
    """Puts a file of the cache that never changes in a workload, without a second copy."""
    name = name or source.name
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    os.link(source.resolve(), folder / name)
    return name


def running(*arguments: str) -> Callable[[Path, Path], str]:
    """Observes a program by what it prints under QEMU."""
    return lambda folder, output: run([*QEMU, "-0", "program", output, *arguments], cwd=folder,
                                      timeout=300)
