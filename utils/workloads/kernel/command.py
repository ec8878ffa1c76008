"""Builds arm64 Linux from Debian's source package, boots it under QEMU and reports."""

import argparse
from pathlib import Path

from ..host import LTO_FLAGS, empty_folder, install_toolchain, say
from ..linkers import LLD, add_tenon_option, find_tenon
from .boot import boot, boot_problems
from .build import MODULE, Kernel, build, lld_results
from .compare import differences


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--linux", choices=["6.12", "6.1"], default="6.12",
                        help="the version (default: 6.12)")
    parser.add_argument("--lto", choices=list(LTO_FLAGS), default="full",
                        help="the kind of LTO (default: full)")
    parser.add_argument("--config", choices=["small", "wide"], default="small",
                        help="wide adds KVM, kCFI, BTI, ftrace, DWARF, KUnit and more")
    parser.add_argument("--linker", choices=["tenon", "lld"], default="tenon",
                        help="the linker of the kernel and its init (default: tenon)")
    parser.add_argument("--compare", action="store_true",
                        help="link with lld too, and compare the two kernels")
    add_tenon_option(parser)
    return parser.parse_args()


def main() -> bool:
    options = parse_options()
    linker = LLD if options.linker == "lld" else find_tenon(options.tenon)
    install_toolchain()
    kernel = Kernel(options.linux, options.config, options.lto)
    if options.linker == "lld":
        results = lld_results(kernel)
    else:
        results = empty_folder(kernel.results("tenon"))
        build(kernel, linker, results)

    say("booting")
    log = boot(results / "Image", linker, [results / Path(MODULE).name])
    (results / "boot.log").write_text(log)
    for line in log.splitlines():
        if line.startswith(("Linux version", "KASLR", "# Totals", "init:")):
            print(line)
    problems = boot_problems(log, kernel.config)
    if options.compare:
        problems += differences(results, lld_results(kernel))

    for problem in problems:
        print(f"PROBLEM: {problem}")
    print(f"Linux {kernel} linked by {options.linker}: {'FAILED' if problems else 'passed'}")
    print(f"The kernel and its logs are in {results}")
    return not problems
