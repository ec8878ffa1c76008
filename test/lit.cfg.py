# The lit configuration. docs/contributing.md describes the substitutions and parameters.
# flake8: noqa: F821
import os
import platform
import shlex
import subprocess
import sys
from pathlib import Path

import lit.formats

tests = Path(__file__).resolve().parent
root = tests.parent
build = Path(getattr(config, "tenon_build", root / "build")).resolve()
tenon = build / "bin" / "ld.tenon"

config.name = "Tenon"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".test", ".s", ".ll"]
config.excludes = ["Inputs", "tools"]
config.test_source_root = str(tests)
config.test_exec_root = str(build / "test")


def output_of(*command):
    return subprocess.check_output(command, text=True).strip()


# The linker under test, by the names that Clang (ld.tenon) and GCC (ld) look for.
linkers = build / "libexec" / "tenon"
options = lit_config.params.get("options")
if options:
    config.available_features.add("extra-options")
    config.test_exec_root = str(build / "test" / "with-options")
    linkers = Path(config.test_exec_root) / "linker"
    wrapper = linkers / "ld.tenon"
    linkers.mkdir(parents=True, exist_ok=True)
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.quote(str(tenon))} {options} "$@"\n')
    wrapper.chmod(0o755)
    tenon = wrapper
    (linkers / "ld").unlink(missing_ok=True)
    (linkers / "ld").symlink_to(wrapper)

libc = output_of("aarch64-linux-gnu-gcc", "-print-file-name=libc.so.6")
sysroot = Path(libc).parent.parent.resolve()
path = [tenon.parent, tests / "tools", output_of("llvm-config-22", "--bindir"), os.environ["PATH"]]
config.environment.update(
    PATH=os.pathsep.join(map(str, path)),
    QEMU_LD_PREFIX=str(sysroot),
    LC_ALL="C",
    PYTHONDONTWRITEBYTECODE="1",
    # Tenon frees nothing. A finding must not look like the exit status 1 of an error.
    ASAN_OPTIONS="detect_leaks=0:exitcode=99:allocator_may_return_null=1",
    UBSAN_OPTIONS="print_stacktrace=1:exitcode=99",
    TSAN_OPTIONS="halt_on_error=1:exitcode=99",
)
if getattr(config, "tenon_sanitizers", ""):
    config.available_features.add("sanitizers")
config.available_features.add(f"{platform.machine()}-host")

target = "--target=aarch64-linux-gnu"
use_tenon = f"--ld-path={shlex.quote(str(tenon))}"
use_in_gcc = f"-B {shlex.quote(str(linkers))}"
substitutions = {
    "split": 'rm -rf "%t" && split-file "%s" "%t" && cd "%t"',
    "clang": f"clang {target}",
    "clangxx": f"clang++ {target}",
    "link": f"clang {target} {use_tenon}",
    "linkxx": f"clang++ {target} {use_tenon}",
    "gcc": f"aarch64-linux-gnu-gcc {use_in_gcc}",
    "gxx": f"aarch64-linux-gnu-g++ {use_in_gcc}",
    "as": "llvm-mc -filetype=obj -triple=aarch64-linux-gnu",
    "qemu": "timeout 60 qemu-aarch64",
    "exit": "expect-exit",
    "fails": "expect-exit 1",
    "gnu_ld": "aarch64-linux-gnu-ld",
    "lld": "ld.lld",
    "tenon": shlex.quote(str(tenon)),
    "python": shlex.quote(sys.executable),
    "root": shlex.quote(str(root)),
    "build": shlex.quote(str(build)),
    "sysroot": shlex.quote(str(sysroot)),
}
config.substitutions += [(rf"%{name}\b", text) for name, text in substitutions.items()]
