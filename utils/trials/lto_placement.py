"""Checks that a random script places bitcode as it places the same sources without LTO: each
definition that survives is in the same output section, and no code is inlined from another file's
output section."""

import struct
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from random import Random
from subprocess import CompletedProcess

from workloads.host import attempt

from .layouts import Image, write_case
from .objects import SHF_EXECINSTR, SHT_NOBITS, archive
from .script_programs import FILE_STEMS, FIRST_MARKER, ScriptProgram
from .scripts import Case

SEEDS_PER_PROGRAM = 100  # compiling a program takes as long as about 15 trials
SPLIT_OPTIONS = ["function-sections", "data-sections"]
# The instruction "mov wN, #imm16", without its operands.
MOVZ_MASK, MOVZ_OPCODE = 0xffe0_0000, 0x5280_0000

get_program = lru_cache(maxsize=4)(ScriptProgram)


def map_definitions(image: Image, program: ScriptProgram) -> dict[str, set[str]]:
    """Maps each definition to the names of the output sections that hold it. LLVM names the parts
    and clones of a definition NAME.SUFFIX."""
    names = {definition.name for definition in program.definitions}
    sections: dict[str, set[str]] = defaultdict(set)
    for name, index, _ in image.list_symbols():
        if name.partition(".")[0] in names and index < len(image.headers):
            sections[name.partition(".")[0]].add(image.get_section_name(image.headers[index]))
    return sections


def list_markers(image: Image, program: ScriptProgram) -> set[tuple[str, str]]:
    """Returns (function, output section) for each copy of a function's marker."""
    markers = set()
    for header in image.headers:
        if not header.flags & SHF_EXECINSTR or header.type == SHT_NOBITS:
            continue
        code = image.contents(header)[-header.address % 4:]
        for word, in struct.iter_unpack("<I", code[:len(code) // 4 * 4]):
            index = (word >> 5 & 0xffff) - FIRST_MARKER
            if word & MOVZ_MASK == MOVZ_OPCODE and 0 <= index < len(program.definitions):
                markers.add((program.definitions[index].name, image.get_section_name(header)))
    return markers


def classify_code_section(name: str, case: Case) -> str:
    """Orphans with the compiler's names for code are adjacent, and count as one output section."""
    return "orphan" if name.startswith(".text") and name not in case.outputs else name


def list_violations(image: Image, references: list[Image], program: ScriptProgram,
                    case: Case) -> list[str]:
    expected: dict[str, set[str]] = defaultdict(set)
    for reference in references:
        for name, sections in map_definitions(reference, program).items():
            expected[name] |= sections
    violations = [f"definition moved: {name} is in {sorted(sections)}, "
                  f"expected {sorted(expected[name])}"
                  for name, sections in map_definitions(image, program).items()
                  if not sections <= expected[name]]
    # The compiler may inline within a file, so code may be wherever its file has a function.
    file_stems = {each.name: each.file_stem for each in program.definitions}
    allowed = {(each.file_stem, classify_code_section(section, case))
               for each in program.definitions if each.kind == "function"
               for section in expected[each.name]}
    for name, section in sorted(list_markers(image, program)):
        if (file_stems[name], classify_code_section(section, case)) not in allowed:
            violations += [f"code moved: {name} is inlined into {section}, "
                           f"expected {sorted(expected[name])}"]
    return violations


class PlacementComparer:
    def __init__(self, linker: Path, work_directory: Path) -> None:
        self.linker = linker
        self.cache_directory = work_directory / "programs"

    def link_case(self, case: Case, objects: dict[str, bytes], options: list[str],
                  directory: Path) -> CompletedProcess[str]:
        directory.mkdir(exist_ok=True)
        case.files |= {"a.o": objects["a"], "b.o": objects["b"],
                       "libc.a": archive({"d.o": objects["d"], "c.o": objects["c"]})}
        arguments = [*case.arguments, *options, "-o", "out"]
        write_case(case, arguments, directory)
        return attempt([self.linker, "--threads=1", *arguments], directory, {"TENON_CACHE_DIR": ""})

    def compile_objects(self, program: ScriptProgram, flags: list[str]) -> dict[str, bytes]:
        return {stem: program.get_object(stem, flags, self.cache_directory) for stem in FILE_STEMS}

    def run_trial(self, seed: int, directory: Path) -> str | None:
        program = get_program(seed // SEEDS_PER_PROGRAM)
        random = Random(seed)
        # A link that states neither option may use either name of each definition's section.
        is_stated = random.random() < 0.8
        splits = [random.sample(SPLIT_OPTIONS, random.choice([0, 0, 1, 2, 2]))] if is_stated else [
            [], SPLIT_OPTIONS]
        variants = [self.compile_objects(program, [f"-f{name}" for name in sorted(split)])
                    for split in splits]
        labels = [each.name for each in program.definitions
                  if not each.is_static and not each.kind.startswith("thread")]
        inputs = dict(variants[0])
        for stem in random.sample(FILE_STEMS, random.choice([2, 3, 4, 4, 4]) if is_stated else 4):
            flag = random.choice(["-flto=full", "-flto=thin"])
            inputs[stem] = program.get_object(stem, [flag], self.cache_directory)
        options = [f"-plugin-opt=-{name}={int(name in splits[0])}"
                   for name in SPLIT_OPTIONS if is_stated]
        # The links without LTO decide which cases are valid. Without --gc-sections they show where
        # every definition belongs.
        while True:
            case = Case(random, labels, program.is_pie)
            if any(self.link_case(case, objects, ["--no-gc-sections"],
                                  directory / f"native{index}").returncode
                   for index, objects in enumerate(variants)):
                continue
            result = self.link_case(case, inputs, options, directory / "lto")
            # Whether thread-local orphans end up adjacent depends on which other sections survive.
            if "error: thread-local section" not in result.stderr:
                break
        if result.returncode:
            is_ambiguous = result.returncode == 1 and any(
                f"-fno-{name}" in result.stderr for name in SPLIT_OPTIONS)
            return None if is_ambiguous and not is_stated else (
                f"Tenon failed: {result.stderr.partition('error: ')[2].partition(chr(10))[0]}")
        references = [Image(directory / f"native{index}" / "out") for index in range(len(splits))]
        violations = list_violations(Image(directory / "lto" / "out"), references, program, case)
        (directory / "differences").write_text("".join(f"{line}\n" for line in violations))
        return violations[0].partition(":")[0] if violations else None
