"""Inputs that grow along one axis, to show that time and memory grow no faster than the job."""

import statistics
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from ..host import CACHE, QEMU, TARGET, Command, cached, run, run_all
from . import table
from .measure import peak_proportional_bytes, peak_resident_bytes, time_command
from .race import link_command, scratch_folder
from .workload import write_arguments

COLUMNS = ["Ten times the", "From", "Time", "Growth", "Memory", "Growth"]
EXIT = "mov x0, 0\nmov x8, 93\nsvc 0\n"
FUNCTIONS_IN_A_MODULE = 10
DATA_LAYOUT = ("e-m:e-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32"
               "-i64:64-i128:128-n32:64-S128-Fn32")


def assemble(folder: Path, name: str, lines: Iterable[str]) -> str:
    source = folder / f"{name}.s"
    source.write_text("".join(lines))
    run(["llvm-mc", f"-triple={TARGET}", "-filetype=obj", source, "-o", f"{name}.o"], cwd=folder)
    source.unlink()
    return f"{name}.o"


def function(index: int) -> str:
    return f".globl f{index:07}\n.type f{index:07}, %function\nf{index:07}: ret\n"


def caller(folder: Path, count: int) -> str:
    """A program that calls `count` functions and exits."""
    calls = (f"bl f{index:07}\n" for index in range(count))
    return assemble(folder, "start", [".globl _start\n_start:\n", *calls, EXIT])


def many_objects(folder: Path, count: int) -> list[str]:
    template = (folder / assemble(folder, "template", [function(0)])).read_bytes()
    for index in range(count):
        (folder / f"{index}.o").write_bytes(template.replace(b"f0000000", b"f%07d" % index))
    return [f"{index}.o" for index in range(count)]


def files(folder: Path, count: int) -> list[str]:
    return [caller(folder, count), *many_objects(folder, count)]


def members(folder: Path, count: int) -> list[str]:
    write_arguments(folder, many_objects(folder, count), "members")
    run(["llvm-ar", "qc", "all.a", "@members"], cwd=folder)
    return [caller(folder, count), "all.a"]


def symbols(folder: Path, count: int) -> list[str]:
    return [caller(folder, count), assemble(folder, "functions", map(function, range(count)))]


def sections(folder: Path, count: int) -> list[str]:
    lines = (f'.section .text.{index}.f,"ax"\n{function(index)}' for index in range(count))
    return [caller(folder, count), assemble(folder, "functions", lines), "--gc-sections"]


def script_rules(folder: Path, count: int) -> list[str]:
    rules = "".join(f"*(.text.{index}.*)\n" for index in reversed(range(count)))
    (folder / "script").write_text(f"SECTIONS {{ .text 0x400000 : {{ *(.text)\n{rules} }} }}\n")
    return [*sections(folder, count), "-Tscript"]


def version_patterns(folder: Path, count: int) -> list[str]:
    patterns = "".join(f"f{index:07}*;\n" for index in range(count))
    (folder / "versions").write_text(f"V1 {{ global:\n{patterns} local: *; }};\n")
    return [*symbols(folder, count), "-shared", "-Bsymbolic", "--version-script=versions"]


def thunks(folder: Path, count: int) -> list[str]:
    (folder / "script").write_text("SECTIONS { .near 0x400000 : { start.o(.text) }\n"
                                   ".far 0x20000000 : { *(.text) } }\n")
    return [*symbols(folder, count), "-Tscript"]


def module_text(index: int, count: int) -> str:
    """Each function calls its counterpart in the next module, so all are live and connected."""
    text = f'target triple = "aarch64-unknown-linux-gnu"\ntarget datalayout = "{DATA_LAYOUT}"\n'
    text += f"@cell{index} = global i64 0\n"
    for number in range(FUNCTIONS_IN_A_MODULE):
        steps = "".join(f"  %v{step} = load volatile i64, ptr @cell{index}\n"
                        f"  %w{step} = mul i64 %v{step}, {number + step + 3}\n"
                        f"  store volatile i64 %w{step}, ptr @cell{index}\n" for step in range(20))
        callee = f"@f{index + 1}.{number}()"
        call = f"  call void {callee}\n" if index + 1 < count else ""
        text += f"declare void {callee}\n" if call else ""
        text += f"define void @f{index}.{number}() noinline {{\n{steps}{call}  ret void\n}}\n"
    return text


def modules(options: list[str], folder: Path, count: int) -> list[str]:
    for index in range(count):
        (folder / f"{index}.ll").write_text(module_text(index, count))
    run_all((["opt", *options, f"{index}.ll", "-o", f"{index}.bc"] for index in range(count)),
            folder)
    calls = (f"bl f0.{number}\n" for number in range(FUNCTIONS_IN_A_MODULE))
    return [assemble(folder, "start", [".globl _start\n_start:\n", *calls, EXIT]),
            *(f"{index}.bc" for index in range(count))]


# Each axis: the smaller of its two sizes, and what writes the inputs and returns the arguments.
AXES: dict[str, tuple[int, Callable[[Path, int], list[str]]]] = {
    "files": (3000, files),
    "sections": (50000, sections),
    "symbols": (100000, symbols),
    "members": (3000, members),
    "script-rules": (5000, script_rules),
    "version-patterns": (5000, version_patterns),
    "thunks": (20000, thunks),
    "full-modules": (40, partial(modules, [])),
    "thin-modules": (40, partial(modules, ["-thinlto-bc"])),
}


def prepare(axis: str, count: int) -> Path:
    return cached(CACHE / "bench" / f"{axis}-{count}",
                  lambda folder: write_arguments(folder, AXES[axis][1](folder, count)))


def grow(axis: str, linker: Command, runs: int) -> None:
    count = AXES[axis][0]
    folders = [prepare(axis, count), prepare(axis, 10 * count)]
    peak_bytes = peak_proportional_bytes if axis.endswith("modules") else peak_resident_bytes
    with scratch_folder() as scratch:
        links = [(link_command(linker, Path(scratch) / folder.name), folder) for folder in folders]
        memory = [peak_bytes(*link) for link in links]
        rounds = [[time_command(*link).returned for link in links] for _ in range(runs)]
        for folder in folders:
            run([*QEMU, Path(scratch) / folder.name], timeout=300)
    small, large = (statistics.median(times) for times in zip(*rounds))
    table.print_row(axis, f"{count:,}", table.seconds(large), table.ratio(large, small),
                    table.megabytes(memory[1]), table.ratio(memory[1], memory[0]))
