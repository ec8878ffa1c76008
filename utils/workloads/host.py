"""The machine that builds the workloads: where things are kept, and how commands are run."""

import fcntl
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

Command = Sequence[str | Path]

CHECKOUT = Path(__file__).resolve().parents[2]
DATA = Path(__file__).resolve().parent / "data"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "tenon"
LLVM = Path("/usr/lib/llvm-22/bin")
CORES = len(os.sched_getaffinity(0))

TARGET = "aarch64-linux-gnu"
CLANG = ["clang", f"--target={TARGET}"]
CLANGXX = ["clang++", f"--target={TARGET}"]
QEMU = ["qemu-aarch64", "-L", f"/usr/{TARGET}"]
LTO_FLAGS: dict[str, list[str]] = {"none": [], "full": ["-flto"], "thin": ["-flto=thin"]}


class Failure(Exception):
    """A step went wrong. The message is for the user and needs no traceback."""


def attempt(command: Command, cwd: Path | None = None, env: Mapping[str, str] | None = None,
            timeout: float | None = None) -> subprocess.CompletedProcess[str]:
    """Runs a command that may fail, keeping what it prints."""
    try:
        return subprocess.run(command, cwd=cwd, env={**os.environ, **(env or {})}, text=True,
                              errors="replace", stdin=subprocess.DEVNULL, capture_output=True,
                              timeout=timeout)
    except subprocess.TimeoutExpired:
        raise Failure(f"{spell(command)} did not finish in {timeout} s") from None


def run(command: Command, cwd: Path | None = None, env: Mapping[str, str] | None = None,
        timeout: float | None = None) -> str:
    """Runs a command that must succeed, and returns its standard output."""
    result = attempt(command, cwd, env, timeout)
    if result.returncode != 0:
        raise Failure(f"{spell(command)} exited with {result.returncode}\n"
                      f"{last_lines(result.stdout + result.stderr)}")
    return result.stdout


def run_all(commands: Iterable[Command], cwd: Path | None = None) -> None:
    """Runs independent commands on every core."""
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda command: run(command, cwd), commands))


def run_long(title: str, command: Command, log: Path, cwd: Path | None = None,
             env: Mapping[str, str] | None = None) -> None:
    """Runs a build step with its output appended to `log`. A terminal shows the latest line."""
    say(title)
    start = time.monotonic()
    with log.open("a", buffering=1) as record, subprocess.Popen(
            command, cwd=cwd, env={**os.environ, **(env or {})}, text=True, errors="replace",
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert process.stdout is not None
        for line in process.stdout:
            record.write(line)
            show_progress(f"{time.monotonic() - start:5.0f} s  {' '.join(line.split())}")
    show_progress("")
    if process.returncode != 0:
        raise Failure(f"{title} failed. The end of {log}:\n"
                      f"{last_lines(log.read_text(errors='replace'))}")


def say(message: str) -> None:
    print(f"== {message}", file=sys.stderr, flush=True)


def show_progress(line: str) -> None:
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns - 1
        print(f"\r{line[:width]}\x1b[K", end="", file=sys.stderr, flush=True)


def spell(command: Command) -> str:
    return shlex.join(map(str, command))[:400]


def last_lines(text: str) -> str:
    return "\n".join(line[:300] for line in text.splitlines()[-20:])


def install(*packages: str) -> None:
    """Installs the Debian packages that are missing, or stops after naming them."""
    if subprocess.run([CHECKOUT / "utils/setup", *packages], stdout=sys.stderr).returncode != 0:
        raise Failure("some Debian packages are missing")


def install_toolchain() -> None:
    install("clang-22", "lld-22", "llvm-22", f"g++-{TARGET}", "qemu-user", "make", "xz-utils")


def empty_folder(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes commands that run at the same time take turns with a folder of the cache."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f".{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(folder: Path, fill: Callable[[Path], object]) -> Path:
    """Fills a folder of the cache once. One left half-filled is filled again from nothing."""
    stamp = folder / ".complete"
    with locked(folder):
        if not stamp.exists():
            fill(empty_folder(folder))
            stamp.touch()
    return folder


def run_main(main: Callable[[], bool]) -> NoReturn:
    """Runs one of the commands in utils/, with LLVM 22 first on PATH."""
    os.environ["PATH"] = f"{LLVM}:{os.environ['PATH']}"
    os.environ["LC_ALL"] = "C"
    try:
        sys.exit(0 if main() else 1)
    except (Failure, OSError) as failure:
        sys.exit(f"{Path(sys.argv[0]).name}: error: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
