"""Boots a kernel on QEMU's virt machine with data/init.c as its init, and judges the log."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..host import CLANG, DATA, TARGET, Failure, install, last_lines, run

C_LIBRARY = ["ld-linux-aarch64.so.1", "libc.so.6"]
# Only in nVHE mode does KVM run the hypervisor object, which has link steps of its own.
COMMAND_LINE = "console=ttyAMA0 earlycon panic=-1 kvm-arm.mode=nvhe"
TROUBLE = re.compile(r"WARNING|BUG:|Oops|Call trace|Kernel panic|CFI failure|not ok |FAILED|"
                     r"failed to (?:initialize|modify)", re.I)
BOOT_MARKS = ["KASLR enabled", "init: vdso passed", "init: load passed", "init: unload passed"]
WIDE_MARKS = ["Hyp nVHE mode initialized successfully", "Branch Target Identification",
              "Address authentication", "ftrace: allocated", "NET: Registered PF_INET",
              "# Totals: pass:"]


def make_initramfs(folder: Path, linker: Path, files: Sequence[Path]) -> Path:
    """init is linked dynamically, so that it can look up the vDSO's symbols by version."""
    root = folder / "root"
    for name in ("proc", "lib"):
        (root / name).mkdir(parents=True)
    run([*CLANG, "-O2", "-flto", f"--ld-path={linker}", DATA / "init.c", "-o", root / "init"])
    for name in C_LIBRARY:
        shutil.copy(f"/usr/{TARGET}/lib/{name}", root / "lib")
    for file in files:
        shutil.copy(file, root)
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    archive = folder / "initramfs"
    subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-O", archive], cwd=root, input=names,
                   text=True, check=True)
    return archive


def boot(image: Path, linker: Path, files: Sequence[Path], command: Sequence[str] = (),
         options: Sequence[str] = ()) -> str:
    """Boots with `files` in the root folder, and returns what the console showed."""
    install("qemu-system-arm", "cpio")
    with tempfile.TemporaryDirectory() as scratch:
        # QEMU's own algorithm for pointer authentication is many times faster than the real one.
        return run(["timeout", "300", "qemu-system-aarch64", "-M", "virt,virtualization=on",
                    "-cpu", "max,pauth-impdef=on", "-m", "512", "-nographic", "-no-reboot",
                    "-nic", "none", "-kernel", image,
                    "-initrd", make_initramfs(Path(scratch), linker, files),
                    "-append", " ".join([COMMAND_LINE, "--", *command]),
                    *options])


def boot_problems(log: str, config: str) -> list[str]:
    marks = BOOT_MARKS + (WIDE_MARKS if config == "wide" else [])
    return ([f"the boot log lacks '{mark}'" for mark in marks if mark not in log] +
            [f"the boot log says: {line}" for line in log.splitlines() if TROUBLE.search(line)])


def count_instructions(image: Path, linker: Path, files: Sequence[Path],
                       command: Sequence[str]) -> int:
    """Counts those of a command, which must not sleep."""
    # With this setting the guest's clock advances by a nanosecond for each instruction.
    log = boot(image, linker, files, command, ["-icount", "shift=0,sleep=off"])
    took = re.search(r"init: took (\d+) ns", log)
    if not took or "FAILED" in log:
        raise Failure(f"the counted run failed:\n{last_lines(log)}")
    return int(took[1])
