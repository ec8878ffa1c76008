"""Counts the instructions that LTO's code executes, in a whole machine under QEMU's -icount."""

from pathlib import Path

from ..host import run
from ..kernel.boot import count_instructions
from ..kernel.build import Kernel, lld_results
from ..linkers import LLD
from . import table
from .kernels import make_image
from .race import Linkers, link_command, scratch_folder
from .workload import Workload

COLUMNS = ["Workload", "Tenon's code", "lld's code", "Change"]


def count(workload: Workload, folder: Path, output: Path) -> int:
    """A program runs on a kernel that lld linked. A kernel serves init's system calls."""
    if workload.busy_arguments is None:
        return count_instructions(make_image(folder, output, output.parent), LLD, [], ["exercise"])
    image = lld_results(Kernel("6.12", "small", "none")) / "Image"
    return count_instructions(image, LLD, [output, *folder.glob("subject")],
                              [f"/{output.name}", *workload.busy_arguments])


def compare_instructions(workload: Workload, linkers: Linkers, _runs: int) -> None:
    if workload.lto == "none":
        return
    folder = workload.prepare()
    counts = []
    for name in ("tenon", "lld"):
        with scratch_folder() as scratch:
            output = Path(scratch) / "program"
            run(link_command(linkers[name], output), cwd=folder)
            counts.append(count(workload, folder, output))
    table.print_row(workload.name, f"{counts[0]:,}", f"{counts[1]:,}", table.change(*counts))
