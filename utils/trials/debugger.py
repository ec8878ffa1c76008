"""Runs a.out under QEMU and gdb, and returns what gdb prints at each call of stop_in_debugger()."""

import re
import subprocess
import time
from pathlib import Path

from workloads.host import QEMU, TARGET, Failure

SOCKET = "./gdb.socket"
TIMEOUT_SECONDS = 120
SETTINGS = [f"set sysroot /usr/{TARGET}", "set solib-search-path .", "set auto-load off",
            "set debuginfod enabled off", "set print symbol off", "set print address off",
            "set width 0"]
# Of `info source`, only the DWARF version is the same with and without LTO.
SOURCE_INFORMATION = re.compile(r"Current source file.*(DWARF \d).*")
# Clang adds this artificial member only to the compile unit that has the class's vtable.
VTABLE_MEMBER = "private: static void *_vtable$; public: "


def get_debugger_command(breakpoints: list[list[str]]) -> list[str]:
    commands = [f"target remote {SOCKET}", "break stop_in_debugger"]
    for language, *queries in breakpoints:
        # gdb treats a C compile unit as C++ once a C++ function has been inlined into it.
        commands += ["continue", "up", f"set language {language}"]
        for query in queries:
            commands += [f"echo @begin {query}:\\n", query, "echo @end\\n"]
    return ["gdb-multiarch", "-nx", "-batch", *(f"-iex={setting}" for setting in SETTINGS),
            *(f"-ex={command}" for command in [*commands, "kill"]), "a.out"]


def wait_until_listening(emulator: "subprocess.Popen[bytes]") -> None:
    """The socket file exists from bind(), but a connection succeeds only after listen()."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while emulator.poll() is None and time.monotonic() < deadline:
        inodes = re.findall(rf" 00010000 \w+ \w+ +(\d+) {SOCKET}$",  # __SO_ACCEPTCON
                            Path("/proc/net/unix").read_text(errors="replace"), re.M)
        descriptors = subprocess.getoutput(f"ls -l /proc/{emulator.pid}/fd") if inodes else ""
        if any(f"socket:[{inode}]" in descriptors for inode in inodes):
            return
        time.sleep(0.02)
    raise Failure(f"QEMU did not listen on {SOCKET}")


def query_debugger(breakpoints: list[list[str]], directory: Path) -> str:
    """Returns one line for each query in `breakpoints`."""
    with subprocess.Popen([*QEMU, "-g", SOCKET, "./a.out"], cwd=directory,
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as emulator:
        try:
            wait_until_listening(emulator)
            transcript = subprocess.run(
                get_debugger_command(breakpoints), cwd=directory, text=True, errors="replace",
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                timeout=TIMEOUT_SECONDS).stdout
        except subprocess.TimeoutExpired:
            raise Failure(f"gdb did not finish in {TIMEOUT_SECONDS} s") from None
        finally:
            emulator.kill()
            (directory / SOCKET).unlink(missing_ok=True)
    answers = (" ".join(text.split()) for text in re.findall("@begin(.*?)@end", transcript, re.S))
    return "".join("gdb " + SOURCE_INFORMATION.sub(r"\1", answer).replace(VTABLE_MEMBER, "") + "\n"
                   for answer in answers)
