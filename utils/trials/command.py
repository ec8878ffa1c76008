"""The command line of utils/stress."""

import argparse
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from shutil import rmtree

from workloads.host import CACHE, CHECKOUT, CORES, empty_folder, show_progress

from . import differential, fuzz, layouts, lto_placement, mutate
from .features.generate import FEATURES
from .samples import TARGETS


def run_seeds(trial: Callable[[int, Path], str | None], arguments: argparse.Namespace) -> bool:
    """Runs a trial for each seed. One that returns a finding keeps its folder."""

    def run_seed(seed: int) -> str | None:
        folder = empty_folder(arguments.work / str(seed))
        finding = trial(seed, folder)
        if finding:
            print(f"{folder}: {finding}", flush=True)
        else:
            rmtree(folder)
        show_progress(f"seed {seed}")
        return finding

    with ThreadPoolExecutor(arguments.jobs) as pool:
        seeds = range(arguments.seed, arguments.seed + arguments.count)
        findings = Counter(filter(None, pool.map(run_seed, seeds)))
    show_progress("")
    for finding, count in findings.most_common():
        print(f"{count:6} x {finding}")
    print(f"{arguments.count - findings.total()} passed, {findings.total()} failed")
    return not findings


def main() -> bool:
    parser = argparse.ArgumentParser(description="Look for faults in Tenon.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, count, text in [
            ("differential", 5000, "run generated programs with and without LTO, and by GNU ld"),
            ("scripts", 10000, "compare the layouts of random linker scripts with GNU ld's"),
            ("mutate", 10000, "link damaged inputs"), ("fuzz", 0, "run libFuzzer on the parsers")]:
        command = commands.add_parser(name, help=text, description=text)
        command.add_argument("--work", type=Path, default=CACHE / name, help="where findings go")
        if name == "fuzz":
            command.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)}")
            command.add_argument("--seconds", type=int, default=600, help="for each target")
            continue
        command.add_argument("--linker", type=Path, default=CHECKOUT / "build/bin/ld.tenon")
        if name == "scripts":
            command.add_argument("--lto", action="store_true",
                                 help="compare links of bitcode with the same links without LTO")
        command.add_argument("--seed", type=int, default=0, help="the first seed")
        command.add_argument("--count", type=int, default=count)
        command.add_argument("--jobs", type=int, default=CORES)
        if name == "differential":
            command.add_argument("--feature", action="append",
                                 choices=[differential.LINKAGE, *FEATURES],
                                 help="generate only these features; may be repeated")
            command.add_argument("--prepare", action="store_true",
                                 help="only compile the programs and cache the reference results")
    arguments = parser.parse_args()
    arguments.work = arguments.work.resolve()

    if arguments.command == "fuzz":
        if not set(arguments.targets) <= set(TARGETS):
            parser.error(f"the targets are {', '.join(TARGETS)}")
        return fuzz.run_targets(arguments.targets or TARGETS, arguments.seconds, arguments.work)
    linker = arguments.linker.absolute()
    if arguments.command == "mutate":
        return run_seeds(mutate.Mutator(linker, arguments.work).trial, arguments)
    if arguments.command == "scripts" and arguments.lto:
        return run_seeds(lto_placement.PlacementComparer(linker, arguments.work).run_trial,
                         arguments)
    if arguments.command == "scripts":
        return run_seeds(layouts.LayoutComparer(linker).trial, arguments)
    comparer = differential.Comparer(linker, arguments.feature)
    return run_seeds(comparer.fill_cache if arguments.prepare else comparer.trial, arguments)
