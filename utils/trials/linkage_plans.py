"""Build plans for the programs of programs.py, which show how each symbol was resolved."""

import shlex
from collections.abc import Iterator
from functools import cache
from random import Random

from workloads.host import CLANG, attempt

from .build_plan import BuildPlan, Source
from .programs import Unit, generate, without_addresses

RELOCATION_MODELS = {"-pie": "-fPIE", "-no-pie": "-fno-pic", "-static": "-fno-pic"}
OPTIONS = ["--gc-sections", "--icf=all", "-znow", "--export-dynamic", "--pack-dyn-relocs=relr",
           "--lto-O0", "--lto-O3", "--threads=1", "--lto-cut-everywhere", "--no-relax"]
MAX_CANDIDATE_COUNT = 50


@cache
def get_driver_arguments(mode: str) -> tuple[list[str], list[str]]:
    """Returns what Clang passes to the linker before and after the inputs."""
    words = shlex.split(attempt([*CLANG, "-###", mode, "-lINPUTS"]).stderr.splitlines()[-1])
    index = words.index("-lINPUTS")
    return words[1:index], words[index + 1:]


def plan_links(units: list[Unit], mode: str, options: list[str],
               has_partial_link: bool) -> list[list[str]]:
    links: list[list[str]] = []
    inputs: list[str] = []
    for unit in units:
        name = f"u{unit.number}.o"
        if unit.place == "shared":
            links.append([*options, "-shared", name, "-o", f"{name}.so"])
            inputs.append(f"./{name}.so")
        elif unit.place == "object":
            inputs.append(name)
        elif unit.place not in inputs:
            inputs.append(unit.place)
    if has_partial_link and inputs[1].endswith(".o"):
        links.append(["-r", *inputs[:2], "-o", "partial.o"])
        inputs[:2] = ["partial.o"]
    before, after = get_driver_arguments(mode)
    return [*links, [*options, *before, *inputs, *after]]


def generate_candidates(seed: int) -> Iterator[BuildPlan]:
    """Yields programs that may be invalid. The caller uses the first that GNU ld accepts."""
    random = Random(seed)
    mode = random.choices(list(RELOCATION_MODELS), [4, 4, 1])[0]
    flags = [random.choice(["-O1", "-O2"])]
    flags += [flag for flag in ["-g", "-ffunction-sections"] if random.random() < 0.3]
    forms = random.choice([["-flto"], ["-flto=thin"], ["-flto", "-fno-lto"],
                           ["-flto", "-flto=thin", "-fno-lto"]])
    for _ in range(MAX_CANDIDATE_COUNT):
        units = generate(random, may_share=mode != "-static")
        sources = []
        archives: dict[str, list[str]] = {}
        for unit in units:
            # Without the second flag, a compilation may or may not inline a preemptible function.
            model = (["-fPIC", "-fsemantic-interposition"] if unit.place == "shared"
                     else [RELOCATION_MODELS[mode]])
            sources.append(Source(unit.file_name(), unit.source(),
                                  [random.choice(forms), *model, *flags]))
            if unit.place.endswith(".a"):
                archives.setdefault(unit.place, []).append(sources[-1].object_name)
        options = [option for option in OPTIONS if random.random() < 0.2]
        yield BuildPlan(sources, archives, plan_links(units, mode, [], False),
                        plan_links(units, mode, options, random.random() < 0.3),
                        normalize_output=without_addresses)
