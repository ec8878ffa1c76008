"""Builds firmware from Debian's source packages, links it with Tenon and with GNU ld, compares
the two, and boots Tenon's under QEMU."""

import argparse
from pathlib import Path

from ..host import TARGET, Failure, install, say
from ..linkers import add_tenon_option, find_tenon
from .compare import compare_files
from .musl import Musl
from .project import Project
from .trusted_firmware import TrustedFirmware
from .u_boot import UBoot

# Trusted Firmware-A boots the U-Boot that was built before it.
PROJECTS: list[type[Project]] = [UBoot, TrustedFirmware, Musl]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--project", action="append", choices=[each.name for each in PROJECTS],
                        help="build only this project; may be repeated (default: all)")
    parser.add_argument("--lto", choices=["no", "yes", "both"], default="both",
                        help="whether to use a project's own LTO option (default: both)")
    add_tenon_option(parser)
    return parser.parse_args()


def check_project(project: Project, tenon: Path) -> list[str]:
    """Returns the differences from GNU ld's output. Raises Failure if a link or the boot fails."""
    project.link_with_both(tenon)
    differences = []
    for file in project.list_compared_files():
        differences += compare_files(project.tenon_results / file.name,
                                     project.gnu_results / file.name,
                                     is_exact=project.is_boot_image(file))
    say(f"booting {project}")
    (project.tenon_results / "boot.log").write_text(project.boot())
    return differences


def main() -> bool:
    options = parse_options()
    tenon = find_tenon(options.tenon)
    install(f"gcc-{TARGET}", "gcc", "make", "qemu-user")
    lto_choices = {"no": [False], "yes": [True], "both": [False, True]}[options.lto]
    projects = [project(uses_lto) for uses_lto in lto_choices for project in PROJECTS
                if project.name in (options.project or [project.name])
                and (project.supports_lto or not uses_lto)]
    has_passed = True
    for project in projects:
        try:
            problems = check_project(project, tenon)
        except Failure as failure:
            problems = [str(failure)]
        for problem in problems:
            print(f"PROBLEM: {problem}")
        print(f"{project}: {'FAILED' if problems else 'passed'}; see {project.directory}",
              flush=True)
        has_passed &= not problems
    return has_passed
