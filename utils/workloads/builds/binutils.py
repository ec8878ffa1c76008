"""binutils with shared libraries, through autoconf and libtool."""

import hashlib
from pathlib import Path

from .. import sources
from ..host import CORES, LTO_FLAGS, QEMU, TARGET, attempt, run_long
from .project import Build, Passes, Project

LIBRARY = f"/usr/{TARGET}/lib/libresolv.so.2"
ARCHIVE = f"/usr/{TARGET}/lib/libresolv.a"

# Each test: a program, its arguments, and the file that it writes, if any.
TESTS = [
    ("objdump", ["-dxT", LIBRARY], None),
    ("readelf", ["-aW", "--debug-dump=frames", LIBRARY], None),
    ("nm-new", ["-n", ARCHIVE], None),
    ("size", ["-A", LIBRARY], None),
    ("strings", [LIBRARY], None),
    ("ar", ["tv", ARCHIVE], None),
    ("addr2line", ["-fe", LIBRARY, "0x4000"], None),
    ("cxxfilt", ["_ZNSt6vectorIiSaIiEE9push_backERKi"], None),
    ("objcopy", ["-O", "srec", LIBRARY, "written"], "written"),
    ("strip-new", ["-D", "-x", ARCHIVE, "-o", "written"], "written"),
]


def build(job: Build) -> None:
    # libtool drops the options that it does not know from LDFLAGS, but keeps all of CC.
    c, cxx = (" ".join(["ccache", *command, job.linker_option, *LTO_FLAGS[job.compiler.lto]])
              for command in (job.compiler.c, job.compiler.cxx))
    tools = [f"{tool.upper()}={job.compiler.tool_prefix}{tool}" for tool in ("ar", "ranlib", "nm")]
    # libctf's version script names symbols that do not exist, which lld refuses by default.
    run_long("configuring", [sources.binutils() / "configure", *sources.BINUTILS_OPTIONS, *tools,
                             "--enable-shared", "--disable-static", f"CC={c}", f"CXX={cxx}",
                             "CFLAGS=-O1 -w", "LDFLAGS=-Wl,--undefined-version"],
             job.log, job.tree)
    run_long("building", ["make", f"-j{CORES}", "MAKEINFO=true", "all-binutils"], job.log, job.tree)


def test(tree: Path) -> Passes:
    """The programs are in .libs only if libtool found the linker able to make shared libraries."""
    libraries = ":".join(str(folder) for folder in sorted(tree.glob("*/.libs")))
    passes = {}
    for program, arguments, written in TESTS:
        result = attempt([*QEMU, "-E", f"LD_LIBRARY_PATH={libraries}",
                          tree / "binutils/.libs" / program, *arguments], cwd=tree, timeout=300)
        if result.returncode == 0:
            output = (tree / written).read_bytes() if written else result.stdout.encode()
            passes[program] = hashlib.sha256(output).hexdigest()
    return passes


PROJECT = Project(build, test)
