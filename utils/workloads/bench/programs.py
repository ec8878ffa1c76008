"""Workloads compiled from source: binutils' objdump and readelf, and googletest's samples."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .. import sources
from ..host import (CACHE, CLANG, CLANGXX, CORES, LTO_FLAGS, TARGET, cached, locked, run_all,
                    run_long)
from .workload import Edit, Workload, record_link, running, share

BINUTILS_FOLDERS = ["libiberty", "zlib", "libsframe", "bfd", "opcodes", "libctf"]
BINUTILS_LIBRARIES = ["opcodes/.libs/libopcodes.a", "libctf/.libs/libctf.a", "bfd/.libs/libbfd.a",
                      "libsframe/.libs/libsframe.a", "zlib/libz.a", "libiberty/libiberty.a"]
BINUTILS_OBJECTS = {
    "objdump": ["objdump.o", "dwarf.o", "prdbg.o", "demanguse.o", "rddbg.o", "debug.o", "stabs.o",
                "rdcoff.o", "bucomm.o", "version.o", "filemode.o", "elfcomm.o"],
    "readelf": ["readelf.o", "version.o", "unwind-ia64.o", "dwarf.o", "demanguse.o", "elfcomm.o"],
}
BINUTILS_ARGUMENTS = {"objdump": ["-dxC", "subject"], "readelf": ["-aW", "-wf", "subject"]}
SAMPLE_ARGUMENTS = ["--gtest_print_time=0"]


@dataclass(frozen=True)
class Variant:
    """How a workload is compiled."""

    lto: str
    debug: bool = False
    for_size: bool = False

    @property
    def name(self) -> str:
        return self.lto + "-g" * self.debug + "-Oz" * self.for_size

    @property
    def flags(self) -> list[str]:
        return ["-Oz" if self.for_size else "-O2", *["-g"] * self.debug, *LTO_FLAGS[self.lto]]

    @property
    def group(self) -> str:
        return "lto-Oz" if self.for_size else "lto"


def configure_binutils(tree: Path) -> None:
    log = tree / "log"
    run_long("configuring binutils",
             [sources.binutils() / "configure", *sources.BINUTILS_OPTIONS, "--disable-plugins",
              f"CC={' '.join(CLANG)}", f"CXX={' '.join(CLANGXX)}", "CFLAGS=-O0"], log, tree)
    run_long("configuring its libraries",
             ["make", f"-j{CORES}", "MAKEINFO=true", "configure-binutils"], log, tree)


def compile_binutils(variant: Variant, folder: Path) -> None:
    """Every variant is compiled in one configured tree, since configuring is slow."""
    tree = cached(CACHE / "trees/binutils-static", configure_binutils)
    with locked(tree):
        rebuild_binutils(tree, variant.flags, folder)


def rebuild_binutils(tree: Path, flags: list[str], folder: Path) -> None:
    for pattern in ("*.o", "*.lo", "*.a", "*.la"):
        for stale in list(tree.rglob(pattern)):
            stale.unlink()
    make = ["make", f"-j{CORES}", "MAKEINFO=true", f"CFLAGS={' '.join(flags)} -w"]
    objects = sorted({name for names in BINUTILS_OBJECTS.values() for name in names})
    run_long("compiling binutils' libraries",
             [*make, *(f"all-{name}" for name in BINUTILS_FOLDERS)], tree / "log", tree)
    run_long("compiling objdump and readelf", [*make, *objects], tree / "log", tree / "binutils")
    for name in [*(f"binutils/{name}" for name in objects), *BINUTILS_LIBRARIES]:
        shutil.copy(tree / name, folder)


def fill_binutils(program: str, variant: Variant, folder: Path) -> None:
    compiled = cached(CACHE / "objects" / f"binutils-{variant.name}",
                      partial(compile_binutils, variant))
    names = [*BINUTILS_OBJECTS[program], *(Path(path).name for path in BINUTILS_LIBRARIES)]
    inputs = [share(compiled / name, folder) for name in names]
    shutil.copy(f"/usr/{TARGET}/lib/libm.so.6", folder / "subject")
    record_link(folder, [*CLANG, *variant.flags, "-static", *inputs])


def compile_googletest(name: str, flags: list[str]) -> list[Path]:
    """Compiles the library file by file, and the samples that use its main()."""
    root = sources.googletest() / "googletest"
    files = [file for file in sorted(root.glob("src/*.cc")) if file.name != "gtest-all.cc"]
    files += sorted(root.glob("samples/sample[1-8].cc"))
    files += sorted(root.glob("samples/sample[1-8]_unittest.cc"))
    compiled = cached(CACHE / "objects" / f"googletest-{name}", lambda folder: run_all(
        ([*CLANGXX, *flags, f"-I{root}", f"-I{root}/include", "-c", file] for file in files),
        folder))
    return [compiled / f"{file.stem}.o" for file in files]


def fill_samples(variant: Variant, folder: Path) -> None:
    flags = variant.flags
    inputs = [share(file, folder) for file in compile_googletest(variant.name, flags)]
    record_link(folder, [*CLANGXX, *flags, "-static", *inputs])


def fill_mock_tests(variant: Variant, folder: Path) -> None:
    """A program to check the tuning with: tune on the others."""
    root, flags = sources.googletest(), variant.flags
    includes = [f"-I{root / part}{tail}" for part in ("googletest", "googlemock")
                for tail in ("", "/include")]
    files = [root / "googlemock" / name for name in
             ("test/gmock-more-actions_test.cc", "src/gmock-all.cc", "src/gmock_main.cc")]
    run_all(([*CLANGXX, *flags, *includes, "-w", "-c", file] for file in files), folder)
    library = [share(file, folder) for file in compile_googletest(variant.name, flags)
               if file.name.startswith("gtest") and file.stem != "gtest_main"]
    record_link(folder, [*CLANGXX, *flags, "-static", *(f"{file.stem}.o" for file in files),
                         *library])


def binutils_workload(program: str, variant: Variant) -> Workload:
    return Workload(
        f"{program}-{variant.name}", variant.group,
        f"binutils' {program}, {' '.join(variant.flags)} -static",
        partial(fill_binutils, program, variant), running(*BINUTILS_ARGUMENTS[program]),
        variant.lto,
        (Edit("dwarf.o", "display_debug_frames"), Edit("libiberty.a", "xstrdup", "xstrdup.o")),
        BINUTILS_ARGUMENTS[program])


def samples_workload(variant: Variant) -> Workload:
    return Workload(
        f"gtest-{variant.name}", variant.group,
        f"googletest's samples (C++), {' '.join(variant.flags)} -static",
        partial(fill_samples, variant), running(*SAMPLE_ARGUMENTS), variant.lto,
        (Edit("gtest.o", "_ZN7testing8UnitTest3RunEv"),
         Edit("sample4.o", "_ZN7Counter9IncrementEv")),
        [*SAMPLE_ARGUMENTS, "--gtest_repeat=50"])


def make_mock_workload(variant: Variant) -> Workload:
    return Workload(
        f"gmock-{variant.name}", variant.group,
        f"googlemock's tests of actions, {' '.join(variant.flags)} -static",
        partial(fill_mock_tests, variant), running(*SAMPLE_ARGUMENTS), variant.lto,
        busy_arguments=[*SAMPLE_ARGUMENTS, "--gtest_repeat=50"])


def workloads() -> Iterator[Workload]:
    for lto in ("full", "thin"):
        for variant in Variant(lto), Variant(lto, debug=True), Variant(lto, for_size=True):
            yield binutils_workload("objdump", variant)
            yield samples_workload(variant)
            if not variant.debug:
                yield binutils_workload("readelf", variant)
                yield make_mock_workload(variant)
    yield binutils_workload("readelf", Variant("full", debug=True))
