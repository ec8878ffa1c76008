"""Checks that a generated program behaves the same by GNU ld, by Tenon, and by Tenon with LTO.

A program's objects and its behavior after a link by GNU ld are cached under a hash of its build
plan, so checking another linker costs only the links and the runs.
"""

import hashlib
import re
import shlex
import shutil
from functools import partial
from itertools import zip_longest
from pathlib import Path

from workloads.host import CACHE, CLANG, QEMU, TARGET, Failure, attempt, cached, run
from workloads.linkers import GNU_LD

from . import linkage_plans
from .build_plan import BuildPlan, Source
from .debugger import get_debugger_command, query_debugger
from .features.generate import RUNTIME, generate_plan
from .sections import find_sections

REFERENCES = CACHE / "differential-references"
LINKAGE = "linkage"  # the value of --feature that selects the programs of linkage_plans.py
LINKAGE_SEED_INTERVAL = 10
TIMEOUT_SECONDS = 120


def get_cache_directory(key: str) -> Path:
    digest = hashlib.sha256(key.encode()).hexdigest()
    return REFERENCES / digest[:2] / digest[2:24]


def compile_source(source: Source, directory: Path) -> None:
    """Starting Clang costs more than compiling, so one fat object gives both forms."""
    (directory / source.name).write_text(source.text)
    native = f"native/{source.object_name}"
    run([*CLANG, "-w", "-c", "-ffat-lto-objects", "-fdebug-compilation-dir=.", *source.flags,
         source.name, "-o", native], directory)
    data = (directory / native).read_bytes()
    for bitcode in find_sections(data, b".llvm.lto"):
        data = data[bitcode.start:bitcode.stop]
    (directory / "lto" / source.object_name).write_bytes(data)


def compile_runtime(directory: Path) -> None:
    run([*CLANG, "-std=c23", "-O1", "-fPIE", "-ffreestanding", "-c", RUNTIME], directory)


def observe_program(plan: BuildPlan, directory: Path, uses_debugger: bool) -> str:
    """Returns lines that each begin with the name of what they show."""
    result = attempt([*QEMU, "./a.out"], directory, timeout=TIMEOUT_SECONDS)
    if result.returncode != 0:
        return f"{result.stdout}status {result.returncode} {result.stderr.strip()}\n"
    behavior = plan.normalize_output(result.stdout)
    if plan.symbol_table_file:
        symbols = run([f"{TARGET}-nm", "-D", plan.symbol_table_file], directory)
        behavior += "".join(f"dynsym {symbol}\n"
                            for symbol in sorted(re.findall(r"\w versioned_.*", symbols)))
    if plan.breakpoints and uses_debugger:
        behavior += query_debugger(plan.breakpoints, directory)
    return behavior


def describe_difference(expected: str, actual: str) -> str | None:
    """Names the first line that differs, without numbers, so that equal faults count together."""
    for expected_line, actual_line in zip_longest(expected.splitlines(), actual.splitlines()):
        if expected_line != actual_line:
            subject = re.sub(r"\d+", "N", (expected_line or actual_line).partition(":")[0])
            status = re.match(r"status -?\d+", actual_line or "")
            return f"{status[0]} at {subject}" if status else f"wrong {subject}"
    return None


def write_script(plan: BuildPlan, linker: Path, directory: Path) -> None:
    """Writes the commands that repeat a finding."""
    lines = ["#!/bin/sh -e", 'cd "$(dirname "$0")"', f"LD=${{LD:-{shlex.quote(str(linker))}}}",
             *(f"# {shlex.join([source.name, *source.flags])}" for source in plan.sources),
             *(f'"$LD" {shlex.join(link)}' for link in plan.tenon_links),
             shlex.join([*QEMU, "./a.out"])]
    if plan.breakpoints:
        lines += [f"{shlex.join(QEMU)} -g ./gdb.socket ./a.out >/dev/null &", "sleep 1",
                  shlex.join(get_debugger_command(plan.breakpoints)), "rm gdb.socket"]
    (directory / "run.sh").write_text("\n".join([*lines, ""]))
    (directory / "run.sh").chmod(0o755)


class Comparer:
    def __init__(self, linker: Path, features: list[str] | None) -> None:
        self.linker = linker
        self.features = features
        compiler = run([*CLANG, "--version"])
        self.runtime = cached(get_cache_directory(compiler + RUNTIME.read_text()),
                              compile_runtime) / "runtime.o"
        self.common_key = compiler + hashlib.sha256(self.runtime.read_bytes()).hexdigest()

    def build_reference(self, plan: BuildPlan, directory: Path) -> None:
        """Writes the inputs, and `expected` or, if GNU ld's build fails, `rejected`."""
        builds = [directory / "native", directory / "lto"]
        for build in builds:
            build.mkdir()
            (build / self.runtime.name).symlink_to(self.runtime)
            for name, text in plan.support_files.items():
                (build / name).write_text(text)
        for source in plan.sources:
            compile_source(source, directory)
        for build in builds:
            for archive, members in plan.archives.items():
                run(["llvm-ar", "rc", archive, *members], build)
        inputs = set(builds[0].iterdir())
        for link in plan.reference_links:
            result = attempt([GNU_LD, *link], builds[0])
            if result.returncode != 0:
                (directory / "rejected").write_text(result.stderr)
                return
        behavior = observe_program(plan, builds[0], uses_debugger=True)
        has_failed = re.search("^status ", behavior, re.M)
        (directory / ("rejected" if has_failed else "expected")).write_text(behavior)
        for output in set(builds[0].iterdir()) - inputs:
            output.unlink()

    def is_linkage_seed(self, seed: int) -> bool:
        is_selected = not self.features or LINKAGE in self.features
        return self.features == [LINKAGE] or (is_selected and seed % LINKAGE_SEED_INTERVAL == 0)

    def prepare(self, seed: int) -> tuple[BuildPlan, Path]:
        """Returns the first valid program of `seed`, and its directory in the cache."""
        for plan in (linkage_plans.generate_candidates(seed) if self.is_linkage_seed(seed)
                     else [generate_plan(seed, self.features)]):
            key = self.common_key + repr(plan)
            if plan.breakpoints:
                key += repr(get_debugger_command(plan.breakpoints))
            reference = cached(get_cache_directory(key), partial(self.build_reference, plan))
            if (reference / "expected").exists():
                return plan, reference
        raise Failure(f"the program fails with GNU ld: see {reference / 'rejected'}")

    def fill_cache(self, seed: int, _directory: Path) -> str | None:
        try:
            self.prepare(seed)
        except Failure as failure:
            return f"generator: {failure}"
        return None

    def check_build(self, plan: BuildPlan, expected: str, directory: Path) -> str | None:
        try:
            finding = self.link_and_compare(plan, expected, directory)
        except Failure as failure:
            finding = str(failure)
        return finding and f"{directory.name}: {finding}"

    def link_and_compare(self, plan: BuildPlan, expected: str, directory: Path) -> str | None:
        write_script(plan, self.linker, directory)
        for link in plan.tenon_links:
            result = attempt([self.linker, *link], directory, timeout=TIMEOUT_SECONDS)
            if result.returncode != 0:
                errors = re.findall("error: (.*)", result.stderr) or [f"status {result.returncode}"]
                return "link failed: " + re.sub(r"\d+", "N", errors[0])
        # Starting gdb costs more than all else, and only LTO rewrites debug information.
        uses_debugger = directory.name == "lto"
        if not uses_debugger:
            expected = re.sub("^gdb .*\n", "", expected, flags=re.M)
        actual = observe_program(plan, directory, uses_debugger)
        (directory / "actual").write_text(actual)
        return describe_difference(expected, actual)

    def trial(self, seed: int, directory: Path) -> str | None:
        try:
            plan, reference = self.prepare(seed)
        except Failure as failure:
            return f"generator: {failure}"
        shutil.copytree(reference, directory, dirs_exist_ok=True)
        expected = (directory / "expected").read_text()
        finding = self.check_build(plan, expected, directory / "lto")
        # The link without LTO shows whether LTO is at fault, and tests symbol resolution.
        if finding or self.is_linkage_seed(seed):
            finding = self.check_build(plan, expected, directory / "native") or finding
        return finding
