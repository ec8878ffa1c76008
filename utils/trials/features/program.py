"""The program under construction, to which each feature adds."""

import json
from dataclasses import dataclass, field
from random import Random

RUNTIME_DECLARATIONS = """\
void report(const char *label, unsigned long value), report_instructions(const void *code);
void stop_in_debugger(void);
long get_opaque(long value);
"""
NOINLINE = "__attribute__((noinline))"
USED = "__attribute__((used))"


@dataclass
class File:
    index: int
    flags: list[str]
    extension: str = "c"
    definitions: list[str] = field(default_factory=list)
    final_assembly: list[str] = field(default_factory=list)  # follows all other module assembly
    statements: list[str] = field(default_factory=list)  # the body of run_file_INDEX(), in C files
    breakpoints: list[list[str]] = field(default_factory=list)  # see BuildPlan

    def add(self, *definitions: str) -> None:
        self.definitions += definitions

    def add_assembly(self, *lines: str) -> None:
        self.add(f"__asm__({quote_assembly(*lines)});")

    def add_check(self, label: str, expression: str, declaration: str = "") -> None:
        self.add(declaration)
        self.statements.append(f'report("{label}", {expression});')


@dataclass
class Program:
    output_kind: str  # static, pie, or shared: a library that the runtime is linked against
    files: list[File]  # in C
    extra_files: list[File] = field(default_factory=list)  # that belong to one feature
    version_script: str = ""
    has_comdat_constructors: bool = False

    def add_extra_file(self, random: Random, extension: str) -> File:
        """Adds a file with the flags of one of the C files."""
        file = File(len(self.files) + len(self.extra_files), [*random.choice(self.files).flags],
                    extension)
        self.extra_files.append(file)
        return file

    def add_call_check(self, random: Random, label: str, function: str) -> None:
        """Makes any file report the result of `long function(void)`."""
        random.choice(self.files).add_check(label, f"{function}()", f"long {function}(void);")

    def choose_files(self, random: Random, probability: float = 0.75) -> list[File]:
        return [file for file in self.files if random.random() < probability]


def quote_assembly(*lines: str) -> str:
    return json.dumps("\n".join(lines))


def choose_inlining(random: Random) -> str:
    return random.choice(["", NOINLINE])
