"""Measures the time and memory of one link, counting every process that it starts.

Some linkers return while a child is still unmapping files. This process adopts such orphans, so
their work is counted and none overlaps the next run.
"""

import ctypes
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ..host import Command, Failure, last_lines, spell

PR_SET_CHILD_SUBREAPER = 36
SECONDS_BETWEEN_SAMPLES = 0.05


@dataclass(frozen=True)
class Timing:
    returned: float   # seconds until the command returned
    finished: float   # seconds until its last process ended
    processor: float  # user and system seconds of all its processes


@dataclass
class Usage:
    processor: float = 0.0
    largest_bytes: int = 0
    exit_code: int = 0


def median_timing(timings: Sequence[Timing]) -> Timing:
    return Timing(statistics.median(timing.returned for timing in timings),
                  statistics.median(timing.finished for timing in timings),
                  statistics.median(timing.processor for timing in timings))


def adopt_orphans() -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def wait_for_all() -> Usage:
    total = Usage()
    with suppress(ChildProcessError):
        while True:
            _, status, usage = os.wait4(-1, 0)
            total.processor += usage.ru_utime + usage.ru_stime
            total.largest_bytes = max(total.largest_bytes, usage.ru_maxrss * 1024)
            total.exit_code = total.exit_code or os.waitstatus_to_exitcode(status)
    return total


def message_file() -> IO[str]:
    return tempfile.TemporaryFile("w+", errors="replace")


def require_success(command: Command, exit_code: int, messages: IO[str]) -> None:
    if exit_code != 0:
        messages.seek(0)
        raise Failure(f"{spell(command)} exited with {exit_code}\n{last_lines(messages.read())}")


def time_command(command: Command, folder: Path) -> Timing:
    adopt_orphans()
    with message_file() as messages:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=messages, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        returned = time.perf_counter() - start
        others = wait_for_all().processor
        finished = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        require_success(command, process.returncode, messages)
    return Timing(returned, finished, usage.ru_utime + usage.ru_stime + others)


def peak_resident_bytes(command: Command, folder: Path) -> int:
    """The exact peak of the largest process: right for a link that has one worker process."""
    adopt_orphans()
    with message_file() as messages:
        # A process starts with its parent's peak, so the parent is a small shell and not Python.
        subprocess.run(["sh", "-c", '"$@" &', "sh", *command], cwd=folder, check=True,
                       stdout=messages, stderr=messages)
        usage = wait_for_all()
        require_success(command, usage.exit_code, messages)
    return usage.largest_bytes


def proportional_bytes(group: int) -> int:
    total = 0
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError):  # the process has just ended
            if os.getpgid(int(name)) == group:
                summary = Path(f"/proc/{name}/smaps_rollup").read_text()
                total += int(summary.split("\nPss:")[1].split()[0]) * 1024
    return total


def peak_proportional_bytes(command: Command, folder: Path) -> int:
    """The sampled peak of PSS summed over processes, which counts a shared page once."""
    adopt_orphans()
    peak = 0
    with message_file() as messages, subprocess.Popen(
            command, cwd=folder, process_group=0, stdout=messages, stderr=messages) as process:
        while process.poll() is None:
            peak = max(peak, proportional_bytes(process.pid))
            time.sleep(SECONDS_BETWEEN_SAMPLES)
        wait_for_all()
        require_success(command, process.returncode, messages)
    return peak
