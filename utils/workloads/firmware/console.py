"""Boots firmware under QEMU, and answers its prompts on the serial console."""

import subprocess
from pathlib import Path
from typing import NamedTuple

from ..host import Failure, install, last_lines

QEMU_SYSTEM = ["timeout", "120", "qemu-system-aarch64", "-cpu", "cortex-a57", "-m", "1024",
               "-display", "none", "-monitor", "none", "-serial", "stdio", "-nic", "none"]


class Exchange(NamedTuple):
    expected_output: str
    reply: str = ""


def run_console(options: list[str], directory: Path, exchanges: list[Exchange],
                expects_exit: bool = False) -> str:
    """Runs QEMU with `options` in `directory`, and returns what the console showed."""
    install("qemu-system-arm")
    with subprocess.Popen([*QEMU_SYSTEM, *options], cwd=directory, bufsize=0, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as qemu:
        assert qemu.stdin is not None and qemu.stdout is not None
        log, offset = "", 0
        try:
            for expected_output, reply in exchanges:
                while expected_output not in log[offset:]:
                    output = qemu.stdout.read(4096)
                    if not output:
                        raise Failure(f"QEMU exited or timed out before the console showed "
                                      f"{expected_output!r}:\n{last_lines(log)}")
                    log += output.decode(errors="replace")
                offset = log.index(expected_output, offset) + len(expected_output)
                qemu.stdin.write(reply.encode())
            if expects_exit and qemu.wait() != 0:
                raise Failure(f"the machine did not power off:\n{last_lines(log)}")
        finally:
            qemu.terminate()
    return log
