"""Counts the instructions that small programs execute after LTO by Tenon and by lld.

Each file in data/optimizations is one program, in split-file's format, that relies on one
cross-module optimization. A `flags:` line before the first part adds compiler flags. The objects
and lld's results are cached under a hash of the sources, so a rerun costs one link and one run.
"""

import hashlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..host import CACHE, CLANG, CORES, DATA, LTO_FLAGS, QEMU, Failure, cached, run
from ..linkers import LLD
from . import table
from .race import link_command, scratch_folder
from .workload import record_link

GROUP = "optimizations"
PROGRAMS = {path.stem: path for path in sorted((DATA / GROUP).glob("*.txt"))}
RUNTIME = DATA / "optimization-runtime.txt"
LEVELS = ["O2", "O3", "Oz"]
MAX_RATIO = 1.05
COLUMNS = ["Program", "Level", "Bitcode", "Tenon", "lld", "Without LTO", "Against lld", "Result"]


@dataclass(frozen=True)
class Execution:
    output: str
    instruction_count: int


def get_description(name: str) -> str:
    return PROGRAMS[name].read_text().splitlines()[0]


def get_cache_directory(name: str, *sources: Path) -> Path:
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    return CACHE / GROUP / f"{name}-{digest[:12]}"


def compile_runtime(directory: Path) -> None:
    run(["split-file", RUNTIME, directory])
    run([*CLANG, "-O1", "-ffreestanding", "-include", "runtime.h", "-c", "runtime.c"], directory)


def link_and_execute(linker: Path, directory: Path) -> Execution:
    with scratch_folder() as scratch:
        program, trace = Path(scratch) / "program", Path(scratch) / "trace"
        run(link_command([linker, "--threads=1"], program), directory, timeout=120)
        # With -singlestep, each translation block is one instruction and one line of the trace.
        output = run([*QEMU, "-singlestep", "-d", "exec,nochain", "-D", trace, program], timeout=60)
        return Execution(output, trace.read_bytes().count(b"\n"))


def build_reference(name: str, level: str, lto: str, directory: Path) -> None:
    """Compiles a program and records its execution after a link by lld."""
    runtime = cached(get_cache_directory("runtime", RUNTIME), compile_runtime)
    run(["split-file", PROGRAMS[name], directory])
    flags = " ".join(re.findall(r"^flags: (.*)", PROGRAMS[name].read_text(), re.M)).split()
    if lto == "none":
        flags = [flag for flag in flags if flag != "-fwhole-program-vtables"]
    driver = [*CLANG, f"-{level}", *LTO_FLAGS[lto]]
    sources = sorted([*directory.glob("*.c"), *directory.glob("*.cc")])
    run([*driver, "-fno-pic", *flags, "-include", runtime / "runtime.h", "-c", *sources], directory)
    record_link(directory, [*driver, "-nostdlib", "-static", runtime / "runtime.o",
                            *(f"{source.stem}.o" for source in sources)])
    (directory / "lld.json").write_text(json.dumps(vars(link_and_execute(LLD, directory))))


def prepare(name: str, level: str, lto: str) -> Path:
    directory = get_cache_directory(name, PROGRAMS[name], RUNTIME) / f"{level}-{lto}"
    return cached(directory, partial(build_reference, name, level, lto))


def read_reference(directory: Path) -> Execution:
    return Execution(**json.loads((directory / "lld.json").read_text()))


def compare_program(tenon: Path, name: str, level: str, lto: str) -> list[str]:
    """Returns a row of COLUMNS."""
    directory = prepare(name, level, lto)
    reference, native = read_reference(directory), read_reference(prepare(name, level, "none"))
    try:
        actual = link_and_execute(tenon, directory)
    except Failure as failure:
        return [name, level, lto, "", "", "", "", f"FAILED: {' '.join(str(failure).split())}"]
    result = "ok"
    if not actual.output == reference.output == native.output:
        result = f"FAILED: output {actual.output}, lld {reference.output}, native {native.output}"
    elif actual.instruction_count > reference.instruction_count * MAX_RATIO:
        result = f"FAILED: {directory}"
    return [name, level, lto,
            *(f"{each.instruction_count:,}" for each in (actual, reference, native)),
            table.change(actual.instruction_count, reference.instruction_count), result]


def compare_programs(tenon: Path, names: list[str], levels: list[str]) -> bool:
    table.print_header("Instructions executed by small programs", *COLUMNS)
    cases = [(name, level, lto) for name in names for level in levels for lto in ("full", "thin")]
    failure_count = 0
    with ThreadPoolExecutor(CORES) as pool:
        for row in pool.map(lambda case: compare_program(tenon, *case), cases):
            table.print_row(*row)
            failure_count += row[-1] != "ok"
    print(f"\n{len(cases) - failure_count} passed, {failure_count} failed")
    return failure_count == 0
