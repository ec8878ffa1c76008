"""The small meson project in data/meson."""

import json
from pathlib import Path

from ..host import DATA, QEMU, attempt, install, run_long
from .project import Build, Passes, Project

LTO_OPTIONS: dict[str, list[str]] = {"none": [], "full": ["-Db_lto=true"],
                                     "thin": ["-Db_lto=true", "-Db_lto_mode=thin"]}


def build(job: Build) -> None:
    install("meson", "ninja-build")
    cross_file = job.tree / "cross.ini"
    cross_file.write_text(
        f"[binaries]\nc = {[*job.compiler.c, job.linker_option]}\n"
        f"cpp = {[*job.compiler.cxx, job.linker_option]}\n"
        f"ar = '{job.compiler.tool_prefix}ar'\nexe_wrapper = {QEMU}\n"
        "[host_machine]\nsystem = 'linux'\ncpu_family = 'aarch64'\ncpu = 'aarch64'\n"
        "endian = 'little'\n")
    run_long("configuring", ["meson", "setup", f"--cross-file={cross_file}",
                             *LTO_OPTIONS[job.compiler.lto], job.tree, DATA / "meson"], job.log)
    run_long("building", ["ninja", "-C", job.tree], job.log)


def test(tree: Path) -> Passes:
    attempt(["meson", "test", "--no-rebuild", "-C", tree])
    results = map(json.loads, (tree / "meson-logs/testlog.json").read_text().splitlines())
    return {result["name"]: "" for result in results if result["result"] == "OK"}


PROJECT = Project(build, test)
