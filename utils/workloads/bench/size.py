"""Compares the size of LTO's code with lld's. lld's result is cached in the workload."""

import json
from functools import partial
from pathlib import Path

from ..host import Command, Failure, cached, run
from . import table
from .race import Linkers, code_bytes, link_command, scratch_folder
from .workload import Workload

COLUMNS = ["Workload", "Tenon's code", "lld's code", "Change"]
MAX_RATIO = 1.01


def link_and_measure(workload: Workload, linker: Command) -> tuple[int, str]:
    """Returns the size of the executable sections, and what the output does when it runs."""
    directory = workload.prepare()
    with scratch_folder() as scratch:
        output = Path(scratch) / "program"
        run(link_command(linker, output), cwd=directory)
        return code_bytes(output), workload.observe(directory, output)


def record_reference(workload: Workload, lld: Command, directory: Path) -> None:
    (directory / "result.json").write_text(json.dumps(link_and_measure(workload, lld)))


def compare_size(workload: Workload, linkers: Linkers, _runs: int) -> None:
    reference = cached(workload.prepare() / "lld-size",
                       partial(record_reference, workload, linkers["lld"]))
    lld_size, expected = json.loads((reference / "result.json").read_text())
    size, actual = link_and_measure(workload, linkers["tenon"])
    table.print_row(workload.name, f"{size:,}", f"{lld_size:,}", table.change(size, lld_size))
    if actual != expected:
        raise Failure("the output does not behave like lld's")
    if size > lld_size * MAX_RATIO:
        raise Failure(f"the code is more than {MAX_RATIO - 1:.0%} larger than lld's")
