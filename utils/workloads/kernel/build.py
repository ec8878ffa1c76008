"""Configures and builds Linux. All linkers share one tree, so a second linker only relinks."""

import re
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .. import sources
from ..host import (CACHE, CLANG, CORES, DATA, Command, Failure, cached, install, locked, run,
                    run_long)
from ..linkers import LLD

MODULE = "fs/binfmt_misc.ko"
KEPT_FILES = ["vmlinux", "arch/arm64/boot/Image", "Module.symvers", ".config", MODULE]

# Fixed, so that two builds differ only through their linkers.
BUILD_IDENTITY = ["KBUILD_BUILD_TIMESTAMP=Thu Jan  1 00:00:00 UTC 2026", "KBUILD_BUILD_USER=tenon",
                  "KBUILD_BUILD_HOST=tenon", "KBUILD_BUILD_VERSION=1"]


@dataclass(frozen=True)
class Kernel:
    version: str
    config: str
    lto: str

    def __str__(self) -> str:
        return f"{self.version}-{self.config}-{self.lto}"

    @property
    def tree(self) -> Path:
        return CACHE / "kernel" / str(self) / "build"

    def results(self, linker_name: str) -> Path:
        """The folder with a linker's KEPT_FILES and logs."""
        return self.tree.parent / linker_name

    def make(self, linker: Path, *arguments: str) -> Command:
        # Linux probes for RELR with an object from plain $(CC), which must be an AArch64 one.
        return ["make", "-C", sources.linux(self.version), f"O={self.tree}", "ARCH=arm64",
                "LLVM=1", f"CC={' '.join(CLANG)}", f"LD={linker}", "LD_COMPAT=ld.lld",
                f"-j{CORES}", *BUILD_IDENTITY, *arguments]


def configure(kernel: Kernel, linker: Path) -> None:
    """Run for each linker, since Kconfig drops the features whose options a linker refuses."""
    wanted = (DATA / "small.config").read_text()
    if kernel.config == "wide":
        wanted += (DATA / "wide.config").read_text()
    choice = "NONE" if kernel.lto == "none" else f"CLANG_{kernel.lto.upper()}"
    wanted += f"CONFIG_LTO_{choice}=y\n"
    fragment = kernel.tree.parent / "wanted.config"
    fragment.write_text(wanted)
    run(kernel.make(linker, f"KCONFIG_ALLCONFIG={fragment}", "allnoconfig"))

    chosen = (kernel.tree / ".config").read_text().splitlines()
    lost = [line for line in re.findall(r"^CONFIG_.*", wanted, re.M) if line not in chosen]
    if lost:
        raise Failure(f"with {linker}, Linux {kernel.version} turned off {', '.join(lost)}")


def remove_linked_files(tree: Path) -> None:
    """make notices a linker's new name, but not a new linker under the same name."""
    patterns = ["vmlinux", "vmlinux.o", "**/*.ko", "**/vdso.so.dbg", "**/kvm_nvhe*.o"]
    linked = [file for pattern in patterns for file in tree.glob(pattern)]
    linked += [file.with_suffix(".o") for file in tree.rglob("*.mod")]
    for file in linked:
        file.unlink(missing_ok=True)
    shutil.rmtree(tree / ".thinlto-cache", ignore_errors=True)


def build(kernel: Kernel, linker: Path, results: Path) -> None:
    """Builds the kernel and its modules, and copies KEPT_FILES to the empty folder `results`."""
    install("flex", "bison", "bc", "libelf-dev", "libssl-dev")
    with locked(kernel.tree):
        kernel.tree.mkdir(exist_ok=True)
        configure(kernel, linker)
        remove_linked_files(kernel.tree)
        run_long(f"building Linux {kernel} with {results.name}",
                 kernel.make(linker, "Image", "modules"), results / "build.log")
        for name in KEPT_FILES:
            shutil.copy(kernel.tree / name, results)


def lld_results(kernel: Kernel) -> Path:
    """lld's build of the kernel, which is made once."""
    return cached(kernel.results("lld"), partial(build, kernel, LLD))
