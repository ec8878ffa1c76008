"""Times Tenon beside other linkers, in interleaved runs, and checks that each output works."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

from ..host import CORES, LTO_FLAGS, Command, Failure, install_toolchain, run, say
from ..linkers import GNU_LD, LLD, add_tenon_option, find_mold, find_tenon
from . import (generated, instructions, kernels, native, optimizations, programs, race, relink,
               size, table, tools)
from .workload import Workload

WORKLOADS = [*programs.workloads(), *kernels.workloads(), *native.workloads()]
DEFAULT_NAMES = ["hello-static", "objdump-full-g", "gtest-full-g"]
NATIVE_PEERS = ["lld", "mold", "gnu"]
LTO_PEERS = ["lld", "lld-partitions"]

Measurement = Callable[[Workload, race.Linkers, int], None]
MEASUREMENTS: dict[str, tuple[str, list[str], Measurement]] = {
    "time": ("Links", race.COLUMNS, race.race),
    "relink": ("Links from a warm cache", relink.COLUMNS, relink.relink),
    "instructions": ("Instructions executed", instructions.COLUMNS,
                     instructions.compare_instructions),
    "size": ("Code size", size.COLUMNS, size.compare_size),
    "threads": ("Output for 1, 2 and 8 threads", ["Workload", "Result"], race.compare_threads),
    "tools": ("Outputs in other tools", tools.COLUMNS, tools.examine),
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=DEFAULT_NAMES,
                        help=f"a workload, a group, or all (default: {' '.join(DEFAULT_NAMES)})")
    parser.add_argument("--list", action="store_true", help="list the workloads and stop")
    parser.add_argument("--prepare", action="store_true",
                        help="build the workloads, print their folders and stop")
    parser.add_argument("--measure", choices=list(MEASUREMENTS), default="time",
                        help="cold links (the default), cached LTO links, instructions that LTO's "
                             "code executes, its size, whether the thread count changes the "
                             "output, or what eu-elflint, llvm-dwarfdump, objcopy and strip make "
                             "of it")
    parser.add_argument("--level", action="append", choices=optimizations.LEVELS,
                        help=f"run the group '{optimizations.GROUP}' at only these optimization "
                             "levels; may be repeated")
    parser.add_argument("--runs", type=positive,
                        help="timed runs of each linker (default: 3 with LTO, otherwise 11)")
    parser.add_argument("--peer", action="append", choices=sorted({*NATIVE_PEERS, *LTO_PEERS}),
                        help="compare with only these, and lld; may be repeated")
    add_tenon_option(parser)
    return parser.parse_args()


def select(names: list[str]) -> tuple[list[Workload], list[str]]:
    """The workloads and the generated axes that the names stand for."""
    known = {"all", "generated", *generated.AXES, optimizations.GROUP, *optimizations.PROGRAMS,
             *(name for workload in WORKLOADS for name in (workload.name, workload.group))}
    for name in names:
        if name not in known:
            raise Failure(f"no workload or group is called '{name}': see --list")
    return ([each for each in WORKLOADS if {"all", each.name, each.group} & set(names)],
            [axis for axis in generated.AXES if {"all", "generated", axis} & set(names)])


def choose_linkers(workload: Workload, tenon: Path, peers: list[str] | None) -> race.Linkers:
    able = {"none": NATIVE_PEERS, "full": LTO_PEERS, "thin": ["lld"]}[workload.lto]
    wanted = [name for name in able if peers is None or name in ["lld", *peers]]
    commands: dict[str, Command] = {"tenon": [tenon], "lld": [LLD], "gnu": [GNU_LD],
                                    "lld-partitions": [LLD, f"--lto-partitions={CORES}"]}
    if "mold" in wanted and (mold := find_mold()):
        commands["mold"] = [mold]
    return {name: commands[name] for name in ["tenon", *wanted] if name in commands}


def list_workloads() -> None:
    table.print_header("Workloads", "Name", "Group", "Link")
    for workload in WORKLOADS:
        table.print_row(workload.name, workload.group, workload.description)
    for axis, (count, _) in generated.AXES.items():
        table.print_row(axis, "generated", f"{count:,} and {10 * count:,} of them")
    for name in optimizations.PROGRAMS:
        table.print_row(name, optimizations.GROUP, optimizations.get_description(name))


def succeeds(name: str, step: Callable[..., None], *arguments: object) -> bool:
    """One workload's failure is reported, and the others still run."""
    try:
        step(*arguments)
    except Failure as failure:
        say(f"{name} FAILED: {failure}")
        return False
    return True


def main() -> bool:
    options = parse_options()
    if options.list:
        list_workloads()
        return True
    workloads, axes = select(options.names)
    # "all" includes the small programs only when it counts instructions.
    groups = {optimizations.GROUP, *["all"] * (options.measure == "instructions")}
    small_programs = [name for name in optimizations.PROGRAMS
                      if {name, *groups} & set(options.names)]
    levels = options.level or optimizations.LEVELS
    install_toolchain()
    folders = [workload.prepare() for workload in workloads]
    if options.prepare:
        folders += [generated.prepare(axis, generated.AXES[axis][0] * factor)
                    for axis in axes for factor in (1, 10)]
        folders += [optimizations.prepare(name, level, lto)
                    for name in small_programs for level in levels for lto in LTO_FLAGS]
        print(*folders, sep="\n")
        return True

    tenon = find_tenon(options.tenon)
    os.environ.pop("TENON_CACHE_DIR", None)
    print(f"{run([tenon, '--version']).splitlines()[0]} on {CORES} cores")
    title, columns, measure = MEASUREMENTS[options.measure]
    if workloads:
        table.print_header(title, *columns)
    passed = [succeeds(workload.name, measure, workload,
                       choose_linkers(workload, tenon, options.peer),
                       options.runs or (11 if workload.lto == "none" else 3))
              for workload in workloads]
    if axes and options.measure == "time":
        table.print_header("Growth of Tenon's time and memory", *generated.COLUMNS)
        passed += [succeeds(axis, generated.grow, axis, [tenon], options.runs or 3)
                   for axis in axes]
    if small_programs:
        passed.append(optimizations.compare_programs(tenon, small_programs, levels))
    return all(passed)
