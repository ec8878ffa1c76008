"""Links one workload with each linker in turn, checks the outputs and prints a row for each."""

import filecmp
import statistics
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..host import CACHE, CORES, Command, Failure, run, say
from ..outputs import sections
from . import table
from .measure import (Timing, median_timing, peak_proportional_bytes, peak_resident_bytes,
                      time_command)
from .workload import Workload

Linkers = Mapping[str, Command]

COLUMNS = ["Workload", "Linker", "Time", "Over Tenon's", "Until the last process ends",
           "Over Tenon's", "Processor", "Memory", "Code", "File", "Copies of the output"]
# The targets are set against these. Another peer's runs stop once they have taken this long.
RIVALS = ("tenon", "lld", "mold")
SECONDS_FOR_ANOTHER_PEER = 3
PREDICTED_CORES = (16, 64)


@dataclass
class Entrant:
    command: Command
    output: Path
    memory: int = 0
    timings: list[Timing] = field(default_factory=list)


def scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    """A place for outputs on the file system of the inputs."""
    CACHE.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=CACHE, prefix="scratch-")


def link_command(linker: Command, output: Path, *options: str) -> Command:
    return [*linker, "@args", *options, "-o", output]


def code_bytes(output: Path) -> int:
    return sum(section.size for section in sections(output) if "X" in section.flags)


def warm_up(workload: Workload, folder: Path, entrant: Entrant) -> None:
    """The untimed first link fills the page cache, leaves an old output and measures memory."""
    if workload.lto == "none":
        entrant.memory = peak_resident_bytes(entrant.command, folder)
    else:
        entrant.memory = peak_proportional_bytes(entrant.command, folder)


def admit(workload: Workload, linkers: Linkers, scratch: Path) -> dict[str, Entrant]:
    """Keeps the linkers whose output behaves as lld's does. Tenon's must."""
    folder = workload.prepare()
    entrants = {}
    expected = None
    for name in sorted(linkers, key=lambda name: name != "lld"):
        entrant = Entrant(link_command(linkers[name], scratch / name), scratch / name)
        try:
            warm_up(workload, folder, entrant)
            observed = workload.observe(folder, entrant.output)
            expected = observed if expected is None else expected
            if observed != expected:
                raise Failure(f"the output of {name} does not behave as lld's does")
            entrants[name] = entrant
        except Failure as failure:
            if name in ("tenon", "lld"):
                raise
            say(f"{workload.name}: leaving out {name}: {str(failure).splitlines()[-1]}")
    return {name: entrants[name] for name in linkers if name in entrants}


def describe_scaling(timing: Timing) -> str:
    """Amdahl's law, taking all the time in which a core was idle as the serial part."""
    serial = max(0.0, (CORES * timing.finished - timing.processor) / (CORES - 1))
    predictions = (f"{table.seconds(serial + (timing.processor - serial) / cores)} on {cores}"
                   for cores in PREDICTED_CORES)
    return (f"serial for {table.seconds(serial)}, {serial / timing.processor:.0%} of the work, "
            f"which predicts {' and '.join(predictions)} cores")


def run_rounds(entrants: dict[str, Entrant], folder: Path, runs: int) -> None:
    """The order alternates, so that no linker always runs behind the same one's dirty pages."""
    order = list(entrants.items())
    for _ in range(runs):
        for name, entrant in order:
            spent = sum(timing.finished for timing in entrant.timings)
            if name in RIVALS or spent < SECONDS_FOR_ANOTHER_PEER:
                entrant.timings.append(time_command(entrant.command, folder))
        order.reverse()


def seconds_to_copy(output: Path) -> float:
    """Replaces the old copy, as linkers do: truncating it would make ext4 flush the new one."""
    copy: Command = ["cp", "--reflink=never", "--remove-destination", output, "copy"]
    return statistics.median(time_command(copy, output.parent).returned for _ in range(5))


def race(workload: Workload, linkers: Linkers, runs: int) -> None:
    folder = workload.prepare()
    with scratch_folder() as scratch:
        entrants = admit(workload, linkers, Path(scratch))
        run_rounds(entrants, folder, runs)
        lld, tenon = entrants["lld"], median_timing(entrants["tenon"].timings)
        copying = seconds_to_copy(lld.output)
        for name, entrant in entrants.items():
            timing = median_timing(entrant.timings)
            table.print_row(
                workload.name, name,
                table.seconds(timing.returned), table.ratio(timing.returned, tenon.returned),
                table.seconds(timing.finished), table.ratio(timing.finished, tenon.finished),
                table.seconds(timing.processor), table.megabytes(entrant.memory),
                table.change(code_bytes(entrant.output), code_bytes(lld.output)),
                table.change(entrant.output.stat().st_size, lld.output.stat().st_size),
                f"{timing.returned / copying:.1f}")
        if workload.lto != "none" and CORES > 1:
            say(f"{workload.name}: Tenon is {describe_scaling(tenon)}")


def compare_threads(workload: Workload, linkers: Linkers, _runs: int) -> None:
    folder = workload.prepare()
    with scratch_folder() as scratch:
        outputs = {threads: Path(scratch) / str(threads) for threads in (1, 2, 8)}
        for threads, output in outputs.items():
            run(link_command(linkers["tenon"], output, f"--threads={threads}"), cwd=folder)
            if not filecmp.cmp(output, outputs[1], shallow=False):
                raise Failure(f"the outputs for 1 and {threads} threads differ")
    table.print_row(workload.name, "the same bytes")
