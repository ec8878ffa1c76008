"""Builds real projects through their own build systems, with Tenon and a reference linker.

The reference is lld, or GNU ld for gcc-lto. Under QEMU, Tenon's build must pass each test that the
reference build passes, both as linked and after objcopy and strip, and eu-elflint must have no kind
of complaint about it that it lacks for the reference build.
"""

import argparse
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from .. import outputs
from ..host import CACHE, Failure, empty_folder, install, install_toolchain, locked, say
from ..linkers import add_tenon_option, find_tenon, linker_folder
from . import binutils, googletest, meson
from .project import COMPILERS, REFERENCE_LINKERS, Build, Passes, Project

PROJECTS = {"meson": meson.PROJECT, "binutils": binutils.PROJECT,
            "googletest-static": googletest.STATIC, "googletest-shared": googletest.SHARED}


@dataclass(frozen=True)
class Outcome:
    passes: Passes
    complaints: dict[str, str]


def find_foreign_outputs(files: list[Path], linker_name: str) -> list[Path]:
    if linker_name != "bfd":
        return outputs.made_by_another_linker(files, linker_name)
    # GNU ld writes no .comment string of its own.
    return sorted(set(files) - set(outputs.made_by_another_linker(files, "tenon")))


def build_and_test(project: Project, compiler: str, tree: Path, linker: Path) -> Outcome:
    say(f"{tree.parent.name}, linked by {tree.name}")
    # ccache hashes -B, so the folder has one name whichever linker it holds.
    option = f"-B{linker_folder(tree.parent / 'linker', linker)}"
    project.build(Build(empty_folder(tree), COMPILERS[compiler], option))
    files = outputs.linked_files(tree)
    if strangers := find_foreign_outputs(files, tree.name):
        raise Failure(f"{strangers[0]} was not linked by {tree.name}")
    say("testing")
    # llvm-dwarfdump 22 never ends on some of GCC's call sites.
    verifies_dwarf = not compiler.startswith("gcc")
    return Outcome(project.test(tree), outputs.lint(files, verifies_dwarf))


def get_reference_outcome(project: Project, compiler: str, folder: Path) -> Outcome:
    reference = COMPILERS[compiler].reference
    record = folder / f"{reference}.json"
    if not record.exists():
        outcome = build_and_test(project, compiler, folder / reference,
                                 REFERENCE_LINKERS[reference])
        if not outcome.passes:
            raise Failure(f"no test passes in {folder / reference}")
        record.write_text(json.dumps(asdict(outcome), indent=1))
    return Outcome(**json.loads(record.read_text()))


def lost_tests(expected: Passes, found: Passes) -> list[str]:
    return [name for name in expected if found.get(name) != expected[name]]


def compare(name: str, compiler: str, tenon: Path) -> bool:
    project, folder = PROJECTS[name], CACHE / "builds" / f"{name}-{compiler}"
    tree = folder / "tenon"
    try:
        theirs = get_reference_outcome(project, compiler, folder)
        ours = build_and_test(project, compiler, tree, tenon)
    except Failure as failure:
        print(f"{name}, {compiler}: FAILED\n{failure}", flush=True)
        return False

    problems = [f"{test} fails" for test in lost_tests(theirs.passes, ours.passes)]
    problems += outputs.new_complaints(ours.complaints, theirs.complaints)
    files = outputs.linked_files(tree)
    say("testing again after objcopy and strip")
    problems += outputs.copy_and_strip(files)
    problems += [f"{test} fails after objcopy and strip"
                 for test in lost_tests(ours.passes, project.test(tree))]
    print(f"{name}, {compiler}: {'FAILED' if problems else 'passed'} ({len(files)} files linked; "
          f"{len(ours.passes)} tests pass, and {len(theirs.passes)} with "
          f"{COMPILERS[compiler].reference})",
          *problems, sep="\n  ", flush=True)
    return not problems


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--project", action="append", choices=list(PROJECTS),
                        help="may be repeated (default: all)")
    parser.add_argument("--compiler", action="append", choices=list(COMPILERS),
                        help="may be repeated (default: all)")
    add_tenon_option(parser)
    options = parser.parse_args()
    tenon = find_tenon(options.tenon)
    install_toolchain()
    install("ccache", "elfutils")
    os.environ.update(CCACHE_DIR=str(CACHE / "ccache"), CCACHE_BASEDIR=str(CACHE))
    with locked(CACHE / "builds"):
        passed = [compare(name, compiler, tenon) for name in options.project or PROJECTS
                  for compiler in options.compiler or COMPILERS]
    return all(passed)
