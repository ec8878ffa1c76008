"""Watches a link whose workers wait, each at the .include of a named pipe, until they may go."""

import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

INPUTS = sorted(path.name for path in Path().glob("?.o"))
PIPES = [f"pipe{name[0]}" for name in INPUTS]
LINK = ["timeout", "60", "ld.tenon", "-shared", *INPUTS, "-o", "out"]


def open_waiting_pipes(held: dict[str, int]) -> None:
    """A pipe opens for writing only once a worker reads it."""
    for name in set(PIPES) - set(held):
        with suppress(OSError):
            held[name] = os.open(name, os.O_WRONLY | os.O_NONBLOCK)


def release(link: "subprocess.Popen[bytes]", held: dict[str, int],
            expected_status: int = 0) -> None:
    while link.poll() is None:
        open_waiting_pipes(held)
        while held:
            os.close(held.popitem()[1])
        time.sleep(0.005)
    while held:
        os.close(held.popitem()[1])
    assert link.returncode == expected_status


def count_workers(options: str, expected: int, flags: str = "", fds: tuple[int, ...] = ()) -> int:
    """Waits for as many workers as there should be, and a little longer for any more."""
    link = subprocess.Popen([*LINK, *options.split()], pass_fds=fds,
                            env={**os.environ, "MAKEFLAGS": flags})
    held: dict[str, int] = {}
    while len(held) < expected and link.poll() is None:
        open_waiting_pipes(held)
        time.sleep(0.005)
    time.sleep(0.1)
    open_waiting_pipes(held)
    count = len(held)
    release(link, held)
    return count


def watch_jobserver(kind: str, tokens: str, threads: int) -> None:
    os.mkfifo("jobs")
    fds = os.open("jobs", os.O_RDONLY | os.O_NONBLOCK), os.open("jobs", os.O_WRONLY)
    os.write(fds[1], tokens.encode())
    name = "fifo:jobs" if kind == "fifo" else f"{fds[0]},{fds[1]}"
    count = count_workers(f"--threads={threads}", min(len(tokens) + 1, threads),
                          f"-j --jobserver-auth={name}", fds)
    os.close(fds[1])
    left = "".join(sorted(os.read(fds[0], 100).decode()))
    print(f"{kind} with {tokens!r}, --threads={threads}: {count} at once, leaving {left!r}")
    os.unlink("jobs")


def watch_workers() -> None:
    for options, expected in ("--threads=3", 3), ("--threads=3 --thinlto-jobs=2", 2):
        print(f"no jobserver, {options}: {count_workers(options, expected)} at once")
    watch_jobserver("descriptors", "", 4)
    watch_jobserver("descriptors", "ab", 4)
    watch_jobserver("fifo", "abc", 2)


def watch_termination() -> None:
    """Ends a link while it holds both tokens, and prints the tokens that are left."""
    os.mkfifo("jobs")
    jobserver = os.open("jobs", os.O_RDWR | os.O_NONBLOCK)
    environment = {**os.environ, "MAKEFLAGS": "-j --jobserver-auth=fifo:jobs"}
    for target, number in [("linker", signal.SIGTERM), ("group", signal.SIGINT),
                           ("linker", signal.SIGHUP), ("linker", signal.SIGUSR1),
                           ("workers", signal.SIGKILL)]:
        os.write(jobserver, b"ab")
        link = subprocess.Popen([*LINK[2:], "--threads=4", *sys.argv[2:]], env=environment,
                                stderr=subprocess.DEVNULL, start_new_session=True,
                                preexec_fn=reset_signals)
        held: dict[str, int] = {}
        while len(held) < 3 and link.poll() is None:
            open_waiting_pipes(held)
            time.sleep(0.005)
        if target == "workers":
            for child in Path(f"/proc/{link.pid}/task/{link.pid}/children").read_text().split():
                os.kill(int(child), number)
        else:
            (os.killpg if target == "group" else os.kill)(link.pid, number)
        release(link, held, expected_status=1 if target == "workers" else -number)
        print(f"{number.name} to the {target}: {bytes(sorted(os.read(jobserver, 100))).decode()}")
    os.unlink("jobs")


def reset_signals() -> None:
    """A shell makes its background jobs ignore SIGINT, and nohup does the same for SIGHUP."""
    for number in signal.SIGINT, signal.SIGHUP:
        signal.signal(number, signal.SIG_DFL)


def print_worker_count() -> None:
    print(f"{count_workers(' '.join(sys.argv[3:]), int(sys.argv[2]))} at once")


def watch_progress() -> None:
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    piped = subprocess.Popen(LINK, stderr=subprocess.PIPE, env=environment)
    link = subprocess.Popen(LINK, stderr=terminal, env=environment)
    os.close(terminal)
    shown = os.read(screen, 1000)
    release(link, {})
    release(piped, {})
    with suppress(OSError):  # at the end of a terminal's output
        while True:
            shown += os.read(screen, 1000)
    print(f"terminal: {shown!r}\npipe: {piped.communicate()[1]!r}")


for pipe in PIPES:
    os.mkfifo(pipe)
{"workers": watch_workers, "progress": watch_progress, "termination": watch_termination,
 "count": print_worker_count}[sys.argv[1]]()
for pipe in PIPES:
    os.unlink(pipe)
