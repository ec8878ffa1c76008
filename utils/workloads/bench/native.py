"""Workloads of ELF objects: small programs, a compiler, and a program with much DWARF."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .. import sources
from ..host import CACHE, CLANG, CLANGXX, DATA, QEMU, TARGET, cached, run, run_all
from ..linkers import LLD
from .programs import SAMPLE_ARGUMENTS, compile_googletest
from .workload import Workload, record_link, running, share, write_arguments

LLVM_PACKAGES = ["llvm-22-dev", "libclang-22-dev", "libpolly-22-dev", "zlib1g-dev", "libzstd-dev",
                 "libz3-4"]
# These few need gRPC, curl, libffi, libedit, libpfm or libxml2, or register clashing options.
ARCHIVES_LEFT_OUT = re.compile("Debuginfod|Exegesis|LLVMInterpreter|LineEditor|WindowsManifest|"
                               "clangdMain|clangdRemote|Proto|OptDriver|TableGen")
LIBRARIES = f"usr/lib/{TARGET}"
DEBUG_COPIES = 60
COMPILER_INPUT = "int sum(int *v, int n) { int s = 0; while (n--) s += v[n]; return s; }\n"


def fill_hello(flags: list[str], folder: Path) -> None:
    run([*CLANG, "-O2", "-c", DATA / "hello.c"], cwd=folder)
    record_link(folder, [*CLANG, *flags, "hello.o"])


def share_googletest(folder: Path) -> tuple[list[str], list[str]]:
    """The objects of the library, and those of its samples."""
    names = [share(file, folder) for file in compile_googletest("native", ["-O2", "-fPIC"])]
    return ([name for name in names if name.startswith("gtest")],
            [name for name in names if name.startswith("sample")])


def fill_pie(folder: Path) -> None:
    library, samples = share_googletest(folder)
    record_link(folder, [*CLANGXX, "-pie", *library, *samples])


def fill_shared(folder: Path) -> None:
    record_link(folder, [*CLANGXX, "-shared", *share_googletest(folder)[0]])


def fill_relocatable(folder: Path) -> None:
    write_arguments(folder, ["-r", *share_googletest(folder)[0]])


def observe_with_samples(folder: Path, output: Path) -> str:
    """Has lld link googletest's samples against the output, and runs them."""
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch) / "samples"
        run([*CLANGXX, f"--ld-path={LLD}", *sorted(folder.glob("sample*.o")), output,
             "-o", program])
        return running(*SAMPLE_ARGUMENTS)(folder, program)


def fill_compiler(whole: bool, options: list[str], folder: Path) -> None:
    root = sources.arm64_packages("llvm", *LLVM_PACKAGES)
    compiled = cached(CACHE / "objects/compiler", lambda into: run(
        [*CLANGXX, "-O1", "-c", DATA / "compiler.cpp", f"-I{root}/usr/include/llvm-22",
         f"-I{root}/usr/include/llvm-c-22", f"-I{root}/usr/lib/llvm-22/include"], cwd=into))
    archives = [share(file, folder) for file in sorted(root.glob("usr/lib/llvm-22/lib/*.a"))
                if not ARCHIVES_LEFT_OUT.search(file.name)]
    if whole:
        archives = ["-Wl,--whole-archive", *archives, "-Wl,--no-whole-archive"]
    system = [share(root / LIBRARIES / name, folder)
              for name in ("libz.a", "libzstd.a", "libz3.so.4")]
    (folder / "subject.c").write_text(COMPILER_INPUT)
    record_link(folder, [*CLANGXX, share(compiled / "compiler.o", folder), "-Wl,--start-group",
                         *archives, "-Wl,--end-group", *system, *options])


def observe_compiler(folder: Path, output: Path) -> str:
    return run([*QEMU, "-E", f"LD_LIBRARY_PATH={folder}", output, "-triple", TARGET, "-O2", "-S",
                "subject.c", "-o", "-"], cwd=folder, timeout=300)


def multiply_googletest(folder: Path) -> None:
    """Makes a large program of a small one: each copy has its namespace `testing` renamed.

    The new name is as long as the old, so the bytes can be replaced in place, in symbols and
    DWARF alike. The standard library's templates and strings repeat, as in any large program.
    """
    for file in compile_googletest("debug", ["-O0", "-g", "-fstandalone-debug"]):
        shutil.copy(file, folder)
        if file.stem != "gtest_main" and (file.stem.startswith("gtest") or "_" in file.stem):
            for copy in range(1, DEBUG_COPIES):
                renamed = file.read_bytes().replace(b"testing", b"test%03d" % copy)
                (folder / f"{copy:02}-{file.name}").write_bytes(renamed)


def fill_debug(compressed: bool, folder: Path) -> None:
    files = sorted(cached(CACHE / "objects/googletest-multiplied", multiply_googletest).glob("*.o"))
    if compressed:
        run_all(["llvm-objcopy", "--compress-debug-sections=zstd", file, folder / file.name]
                for file in files)
    names = [file.name if compressed else share(file, folder) for file in files]
    record_link(folder, [*CLANGXX, *(["-gz=zstd"] if compressed else []), *names])


def fill_python(folder: Path) -> None:
    root = sources.arm64_packages("python", "libpython3.11-dev", "libpython3.11-minimal",
                                  "libexpat1-dev", "zlib1g-dev")
    config = root / f"usr/lib/python3.11/config-3.11-{TARGET}"
    files = [config / "python.o", config / "libpython3.11.a", root / LIBRARIES / "libexpat.a",
             root / LIBRARIES / "libz.a"]
    shutil.copytree(root / "usr/lib/python3.11", folder / "lib/python3.11",
                    ignore=shutil.ignore_patterns("config-*", "sitecustomize.py"))
    record_link(folder, [*CLANG, "-no-pie", "-rdynamic", *(share(file, folder) for file in files),
                         "-lm"])


def observe_python(folder: Path, output: Path) -> str:
    return run([*QEMU, "-E", f"PYTHONHOME={folder}", output, "-BSc",
                "import math, zlib; print(zlib.crc32(str(math.factorial(99)).encode()))"])


def version_script(libraries: list[Path]) -> str:
    """A script that exports what the given shared libraries do."""
    versions: dict[str, str] = {}
    for name, version in re.findall(r" T (\w+)@@(\S+)", run(["llvm-nm", "-D", *libraries])):
        versions[version] = versions.get(version, "") + f"{name};\n"
    nodes = "".join(f"{version} {{ global:\n{names}}};\n" for version, names in versions.items())
    return nodes + "HIDDEN { local: *; };\n"


def fill_crypto(folder: Path) -> None:
    root = sources.arm64_packages("openssl", "libssl-dev", "libssl3", "openssl")
    share(root / "usr/bin/openssl", folder)
    archives = [share(root / LIBRARIES / name, folder) for name in ("libssl.a", "libcrypto.a")]
    (folder / "versions").write_text(version_script(sorted(root.glob(f"{LIBRARIES}/*.so.3"))))
    record_link(folder, [*CLANG, "-shared", "-Wl,--version-script=versions",
                         "-Wl,--whole-archive", *archives, "-Wl,--no-whole-archive"])


def observe_crypto(folder: Path, output: Path) -> str:
    """Runs Debian's openssl command with the output in place of both its libraries."""
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("libssl.so.3", "libcrypto.so.3"):
            (Path(scratch) / name).symlink_to(output)
        return run([*QEMU, "-E", f"LD_LIBRARY_PATH={scratch}", "./openssl", "sha256", "versions"],
                   cwd=folder)


def workloads() -> Iterator[Workload]:
    samples = running(*SAMPLE_ARGUMENTS)
    yield Workload("hello-static", "small", "hello world, static",
                   partial(fill_hello, ["-static"]), running())
    yield Workload("hello-dynamic", "small", "hello world, a PIE", partial(fill_hello, ["-pie"]),
                   running())
    yield Workload("pie", "small", "googletest's samples, a PIE", fill_pie, samples)
    yield Workload("shared", "small", "googletest as a shared library", fill_shared,
                   observe_with_samples)
    yield Workload("relocatable", "small", "googletest as one object (-r)", fill_relocatable,
                   observe_with_samples)

    yield Workload("clang-whole", "large", "LLVM's and clang's archives, whole",
                   partial(fill_compiler, True, []), observe_compiler)
    yield Workload("clang-gc", "large", "clang -cc1 with --gc-sections",
                   partial(fill_compiler, False, ["-Wl,--gc-sections"]), observe_compiler)
    yield Workload("clang-icf", "large", "clang -cc1 with --gc-sections --icf=all",
                   partial(fill_compiler, False, ["-Wl,--gc-sections,--icf=all"]), observe_compiler)

    yield Workload("debug", "debug", f"{DEBUG_COPIES} renamed copies of googletest, -O0 -g",
                   partial(fill_debug, False), samples)
    yield Workload("debug-zstd", "debug", "the same with DWARF compressed, in and out",
                   partial(fill_debug, True), samples)

    yield Workload("python", "medium", "CPython 3.11 from Debian's libpython3.11.a", fill_python,
                   observe_python)
    yield Workload("openssl", "medium", "OpenSSL 3's two archives as one shared library",
                   fill_crypto, observe_crypto)
