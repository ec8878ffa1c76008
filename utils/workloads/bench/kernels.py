"""Workloads taken from Linux's build: vmlinux.o, the final vmlinux, and a module."""

import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..host import Failure, locked, run
from ..kernel.boot import boot, boot_problems
from ..kernel.build import MODULE, Kernel, lld_results
from ..linkers import LLD
from .workload import Edit, Workload, without_output, write_arguments

MODULE_NAME = Path(MODULE).name


def find_link(commands: str, output: str) -> list[str]:
    """The arguments of the last command in which lld wrote `output`."""
    pattern = rf"{re.escape(str(LLD))} ([^;\n]* -o {re.escape(output)} [^;\n]*)"
    return without_output(shlex.split(re.findall(pattern, commands)[-1]))


def copy_inputs(tree: Path, folder: Path, arguments: list[str]) -> None:
    for argument in arguments:
        name = argument.removeprefix("--script=")
        if not (tree / name).is_file():
            continue
        # Linux's archives are thin: their members are files beside them.
        members = run(["llvm-ar", "t", name], cwd=tree).split() if name.endswith(".a") else []
        for file in [name, *members]:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(tree / file, folder / file)


def capture_link(kernel: Kernel, output: str, folder: Path) -> None:
    # make records its own commands; those of link-vmlinux.sh show only while it runs.
    (kernel.tree / "vmlinux").unlink(missing_ok=True)
    commands = run(["sh", "-c", '"$@" 2>&1', "sh", *kernel.make(LLD, "V=1", "Image", "modules")])
    if output != "vmlinux":
        commands += (kernel.tree / output).with_name(f".{Path(output).name}.cmd").read_text()
    arguments = find_link(commands, output)
    copy_inputs(kernel.tree, folder, arguments)
    write_arguments(folder, arguments)

    if output == "vmlinux.o":
        rest = [word for word in find_link(commands, "vmlinux")
                if word not in ("vmlinux.o", "vmlinux.a")]
        copy_inputs(kernel.tree, folder, rest)
        write_arguments(folder, rest, "final-args")


def fill(kernel: Kernel, output: str, folder: Path) -> None:
    shutil.copy(lld_results(kernel) / MODULE_NAME, folder)
    with locked(kernel.tree):
        capture_link(kernel, output, folder)


def make_image(folder: Path, output: Path, scratch: Path) -> Path:
    """Turns a vmlinux, or a vmlinux.o by way of lld's final link, into an Image."""
    if (folder / "final-args").exists():
        run([LLD, output, "@final-args", "-o", scratch / "vmlinux"], cwd=folder)
        output = scratch / "vmlinux"
    run(["llvm-objcopy", "-O", "binary", "-R", ".comment", "-S", output, scratch / "Image"])
    return scratch / "Image"


def judge_boot(image: Path, module: Path, config: str) -> str:
    problems = boot_problems(boot(image, LLD, [module]), config)
    if problems:
        raise Failure("; ".join(problems))
    return "booted"


def observe_kernel(kernel: Kernel, folder: Path, output: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        image = make_image(folder, output, Path(scratch))
        return judge_boot(image, folder / MODULE_NAME, kernel.config)


def observe_module(kernel: Kernel, _folder: Path, output: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        module = shutil.copy(output, Path(scratch) / MODULE_NAME)
        return judge_boot(lld_results(kernel) / "Image", Path(module), kernel.config)


def workloads() -> Iterator[Workload]:
    edits = (Edit("kernel/sys.o", "__arm64_sys_umask"), Edit("kernel/pid.o", "find_vpid"))
    for lto in ("full", "thin"):
        kernel = Kernel("6.12", "small", lto)
        yield Workload(f"kernel-{lto}", "lto", f"vmlinux.o of Linux {kernel}",
                       partial(fill, kernel, "vmlinux.o"), partial(observe_kernel, kernel), lto,
                       edits)

    small, wide = Kernel("6.12", "small", "none"), Kernel("6.12", "wide", "full")
    for name, kernel, output in [("kernel-native", small, "vmlinux.o"),
                                 ("vmlinux", small, "vmlinux"), ("vmlinux-wide", wide, "vmlinux")]:
        yield Workload(name, "scripted", f"{output} of Linux {kernel}",
                       partial(fill, kernel, output), partial(observe_kernel, kernel))
    yield Workload("module", "small", f"{MODULE} of Linux {small}", partial(fill, small, MODULE),
                   partial(observe_module, small))
