"""Chooses a program's files, flags, features and links."""

from pathlib import Path
from random import Random

from ..build_plan import BuildPlan, Source
from . import (address_identity, assembler_state, assembly_symbols, constructors, cxx_definitions,
               debug_information, generated_calls, inline_assembly, interprocedural,
               label_addresses, module_flags, named_sections, position_independence,
               symbol_versions)
from .program import RUNTIME_DECLARATIONS, File, Program, quote_assembly

RUNTIME = Path(__file__).with_name("runtime.c")
# The probability of each. Some features make the linker keep files apart, which hides the faults
# of merging, so a program has only a few. Those that add a file or run gdb are slow.
PROBABILITIES = {
    module_flags: 0.25, position_independence: 0.25, assembler_state: 0.2, inline_assembly: 0.2,
    assembly_symbols: 0.2, address_identity: 0.35, constructors: 0.35, named_sections: 0.3,
    generated_calls: 0.15, symbol_versions: 0.4, interprocedural: 0.5, cxx_definitions: 0.08,
    debug_information: 0.13, label_addresses: 0.08,
}
FEATURES = {module.__name__.rpartition(".")[2]: module for module in PROBABILITIES}
LEVELS = ["-O0", "-O1", "-O2", "-O2", "-O2", "-O3", "-Os", "-Oz"]
FORMS = [["-flto"], ["-flto=thin"], ["-flto"], ["-flto=thin"], ["-flto", "-flto=thin"],
         ["-flto", "-flto", "-fno-lto"], ["-flto=thin", "-flto=thin", "-fno-lto"],
         ["-flto", "-flto=thin", "-fno-lto"]]
SECTION_FLAGS: list[list[str]] = [[], [], ["-ffunction-sections", "-fdata-sections"]]
LINK_LEVELS: list[list[str]] = [[], [], [], ["--lto-O0"], ["--lto-O1"], ["--lto-O3"]]
RELOCATION_MODELS = {"static": "-fno-pic", "pie": "-fPIE", "shared": "-fPIC"}
DYNAMIC_OPTIONS = ["-pie", "--dynamic-linker=/lib/ld-linux-aarch64.so.1"]


def create_program(random: Random) -> Program:
    output_kind = random.choices(list(RELOCATION_MODELS), [5, 2, 3])[0]
    forms, levels = random.choice(FORMS), random.choices(LEVELS, k=random.choice([1, 1, 3]))
    section_flags = random.choices(SECTION_FLAGS, k=random.choice([1, 1, 2]))
    return Program(output_kind, [
        File(index, [random.choice(forms), random.choice(levels), RELOCATION_MODELS[output_kind],
                     "-mno-outline-atomics", *random.choice(section_flags)])
        for index in range(random.choice([2, 2, 3, 3, 3, 3, 4]))])


def get_source(program: Program, file: File) -> Source:
    lines = list(filter(None, file.definitions))
    if file.final_assembly:
        lines.append(f"__asm__({quote_assembly(*file.final_assembly)});")
    if file.extension == "cc":
        lines.insert(0, f'extern "C" {{\n{RUNTIME_DECLARATIONS}}}')
    elif file.extension == "c":
        lines = [RUNTIME_DECLARATIONS, *lines, f"void run_file_{file.index}(void) {{",
                 *(f"  {statement}" for statement in file.statements), "}"]
    if file.index == 0:
        lines += [*(f"void run_file_{each.index}(void);" for each in program.files[1:]),
                  "void run_program(void) {",
                  *(f"  run_file_{each.index}();" for each in program.files), "}"]
    return Source(f"f{file.index}.{file.extension}", "\n".join([*lines, ""]), file.flags)


def plan_final_links(program: Program, inputs: list[str], options: list[str]) -> list[list[str]]:
    if program.output_kind == "shared":
        script = ["--version-script=versions.map"] * bool(program.version_script)
        return [[*options, "-shared", *script, *inputs, "-o", "library.so"],
                [*DYNAMIC_OPTIONS, "runtime.o", "./library.so"]]
    kind = DYNAMIC_OPTIONS if program.output_kind == "pie" else ["-static"]
    return [[*options, *kind, "runtime.o", *inputs]]


def plan_tenon_links(random: Random, program: Program, inputs: list[str]) -> list[list[str]]:
    lto_options = [*random.choice(LINK_LEVELS)]
    lto_options += ["--lto-cut-everywhere"] * (random.random() < 0.45)
    lto_options += ["--threads=1"] * (random.random() < 0.5)
    # A breakpoint in a folded function would show the scope of another.
    folding = ["--icf=safe"] * (not any(file.breakpoints for file in program.files))
    options = [option for option in ["--gc-sections", "--export-dynamic", "-znow", "-O0", *folding]
               if random.random() < 0.2]
    links = []
    object_count = sum(name.endswith(".o") for name in inputs)
    if random.random() < 0.25:
        start = random.choice([0, random.randrange(object_count)])
        stop = random.choice([object_count, random.randint(start + 1, object_count)])
        # With any linker, -r moves the later files' .init_array entries before those in groups.
        if program.has_comdat_constructors:
            stop = start + 1
        links.append(["-r", *lto_options, *inputs[start:stop], "-o", "partial.o"])
        inputs = [*inputs[:start], "partial.o", *inputs[stop:]]
    return links + plan_final_links(program, inputs, lto_options + options)


def generate_plan(seed: int, selected_features: list[str] | None) -> BuildPlan:
    """Each feature has its own random numbers, so it is the same with and without the others."""
    program = create_program(Random(seed))
    for name, module in FEATURES.items():
        random = Random(f"{seed} {name}")
        is_drawn = random.random() < PROBABILITIES[module]
        if name in selected_features if selected_features else is_drawn:
            module.add_to_program(random, program)

    random = Random(f"{seed} links")
    sources = [get_source(program, file) for file in program.files + program.extra_files]
    inputs = [source.object_name for source in sources]
    # run_program() refers to the last C file, so every linker extracts it.
    archives = {"last.a": [inputs.pop(len(program.files) - 1)]} if random.random() < 0.15 else {}
    inputs = random.sample(inputs, len(inputs)) + list(archives)
    return BuildPlan(
        sources, archives, plan_final_links(program, inputs, []),
        plan_tenon_links(random, program, inputs),
        {"versions.map": program.version_script} if program.version_script else {},
        "library.so" if program.version_script else None,
        [commands for file in program.files for commands in file.breakpoints])
