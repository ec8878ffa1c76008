"""Puts Tenon's output through the tools that read ELF, and holds it to what its peers' get."""

from pathlib import Path

from .. import outputs
from ..host import Failure, install
from . import table
from .race import Linkers, admit, scratch_folder
from .workload import Workload

COLUMNS = ["Workload", "DWARF", "Against lld's", "New complaints", "After objcopy and strip"]


def debug_bytes(output: Path) -> int:
    return sum(each.size for each in outputs.sections(output) if each.name.startswith(".debug"))


def survives_stripping(workload: Workload, output: Path) -> bool:
    folder = workload.prepare()
    before = workload.observe(folder, output)
    if warnings := outputs.copy_and_strip([output]):
        raise Failure("\n".join(warnings))
    return workload.observe(folder, output) == before


def examine(workload: Workload, linkers: Linkers, _runs: int) -> None:
    install("elfutils")
    able = {name: linkers[name] for name in ("tenon", "lld", "gnu") if name in linkers}
    with scratch_folder() as scratch:
        files = {name: each.output for name, each in admit(workload, able, Path(scratch)).items()}
        output = files.pop("tenon")
        size, lld_size = debug_bytes(output), debug_bytes(files["lld"])
        problems = outputs.new_complaints(outputs.lint([output]), outputs.lint([*files.values()]))
        is_strippable = outputs.is_linked(output)
        if is_strippable and not survives_stripping(workload, output):
            raise Failure("objcopy and strip change what the output does")
    table.print_row(workload.name, table.megabytes(size),
                    table.change(size, lld_size) if lld_size else "", str(len(problems)),
                    "works" if is_strippable else "")
    if problems:
        raise Failure("\n".join(["complaints that no peer's output gets:", *problems]))
