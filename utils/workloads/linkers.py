"""Finds Tenon and the linkers that it is compared with."""

import argparse
import shutil
from pathlib import Path

from .host import CACHE, CHECKOUT, LLVM, TARGET, Failure, run, say

LLD = LLVM / "ld.lld"
GNU_LD = Path(f"/usr/bin/{TARGET}-ld.bfd")


def add_tenon_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tenon", type=Path, default=CHECKOUT / "build/bin/ld.tenon",
                        metavar="PATH", help="the Tenon to use (default: build/bin/ld.tenon)")


def find_tenon(path: Path) -> Path:
    if not path.is_file():
        raise Failure(f"{path} does not exist: build it with "
                      "`cmake -S . -B build -G Ninja && cmake --build build`, or pass --tenon")
    return path.absolute()


def find_mold() -> Path | None:
    """Debian 12's mold is years old, so a current one comes from conda-forge where possible."""
    private = CACHE / "mold/bin/mold"
    if not private.exists() and shutil.which("micromamba"):
        say("installing mold from conda-forge")
        run(["micromamba", "create", "-y", "-p", CACHE / "mold", "--override-channels",
             "-c", "conda-forge", "mold>=2.40"])
    found = str(private) if private.exists() else shutil.which("mold")
    return Path(found) if found else None


def linker_folder(folder: Path, linker: Path) -> Path:
    """Makes `folder` one that selects `linker` when passed to gcc or clang as -B."""
    folder.mkdir(parents=True, exist_ok=True)
    # Both compilers look everywhere for the prefixed name before they try the plain one.
    for name in ("ld", f"{TARGET}-ld"):
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(linker)
    return folder
