"""Generates C programs for random scripts to place, and caches their objects and bitcode.

Each program has functions and variables in every kind of section. They refer to each other across
files, so that LTO would inline the functions, fold the variables, and make unwritten ones
constant."""

import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

from workloads.host import CLANG, cached, run

FILE_STEMS = ["a", "b", "c", "d"]
# A function stores FIRST_MARKER plus its index, so that its code can be found after inlining.
FIRST_MARKER = 0x7a00
# The template of each kind of variable. All are arrays, which a variable index keeps alive.
VARIABLE_TEMPLATES = {
    "constant": "const long {}[{}]", "data": "long {}[{}]", "zeros": "long {}[{}]",
    "string": "const char {}[8]", "pointers": "const void *const {}[{}]",
    "thread data": "__thread long {}[{}]", "thread zeros": "__thread long {}[{}]"}
EXPLICIT_SECTIONS = {
    "function": [".fast", ".fast", ".fast.a", ".text.a", ".text.30"],
    "constant": ["table", "table", ".rodata.b"], "data": [".state", ".state.c", ".data.a"],
    "zeros": [".noinit", ".bss.b"]}
WRITABLE_KINDS = ["data", "zeros", "thread data", "thread zeros"]


@dataclass(frozen=True)
class Definition:
    name: str
    file_stem: str
    kind: str  # "function", or a key of VARIABLE_TEMPLATES
    is_static: bool
    element_count: int

    def format_declarator(self) -> str:
        if self.kind == "function":
            return f"long {self.name}(long index)"
        return VARIABLE_TEMPLATES[self.kind].format(self.name, self.element_count)


class ScriptProgram:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.is_pie = self.random.random() < 0.2
        self.optimization = self.random.choice(["-O1", "-O2", "-O2", "-Os"])
        kinds = ["function"] * 7 + ["constant", "data", "data", "zeros"] * 2 + [*VARIABLE_TEMPLATES]
        self.definitions = [Definition("_start", "a", "function", False, 1)] + [
            Definition(f"{stem}_{index}", stem, self.random.choice(kinds),
                       self.random.random() < 0.2, self.random.choice([1, 2, 2, 4, 9]))
            for index in range(7) for stem in FILE_STEMS]
        self.sources = {stem: self.generate_source(stem) for stem in FILE_STEMS}

    def list_visible(self, stem: str) -> list[Definition]:
        return [each for each in self.definitions if each.file_stem == stem or not each.is_static]

    def generate_statement(self, target: Definition) -> str:
        if target.kind == "function":
            return self.random.choice([f"sum += {target.name}(index);"] * 3 + [
                f"sum += {target.name}(3);", f"SINK = (long){target.name};"])
        element = f"{target.name}[{self.random.choice(['index', 'index', 'index', '0'])}]"
        statements = [f"sum += (long){element};"] * 4 + [f"SINK = (long){target.name};"]
        statements += [f"{element} = sum;", f"{element}++;"] * (target.kind in WRITABLE_KINDS)
        return self.random.choice(statements)

    def generate_body(self, function: Definition) -> str:
        index = self.definitions.index(function)
        targets = [each for each in self.list_visible(function.file_stem)
                   if each.kind != "function" or self.definitions.index(each) > index]
        count = min(len(targets), self.random.randint(0, 4) if index else 10)
        statements = [self.generate_statement(each) for each in self.random.sample(targets, count)]
        statements += [f"SINK = {FIRST_MARKER + index};"] * (self.random.random() < 0.8)
        return f" {{ long sum = index; {' '.join(statements)} return sum; }}"

    def generate_initializer(self, variable: Definition) -> str:
        if variable.kind == "string":
            return f' = "{variable.name}";'
        if variable.kind == "pointers":
            names = [each.name for each in self.list_visible(variable.file_stem)
                     if not each.kind.startswith("thread")]
            return f" = {{{', '.join(self.random.choices(names, k=variable.element_count))}}};"
        if variable.kind.endswith("zeros"):
            return ";"
        values = [str(self.random.randint(1, 3)) for _ in range(variable.element_count)]
        return f" = {{{', '.join(values)}}};"

    def generate_attributes(self, definition: Definition) -> str:
        attributes = ["used"] * (self.random.random() < 0.1)
        if definition.kind in EXPLICIT_SECTIONS and self.random.random() < 0.35:
            attributes += [f'section("{self.random.choice(EXPLICIT_SECTIONS[definition.kind])}")']
        elif definition.kind == "zeros" and not definition.is_static and self.random.random() < 0.2:
            attributes += ["common"]
        if definition.kind == "function" and self.random.random() < 0.3:
            attributes += [self.random.choice(["noinline", "noinline", "cold", "hot"])]
        if not definition.is_static and "common" not in attributes and self.random.random() < 0.05:
            attributes += ["weak"]
        return f"__attribute__(({', '.join(attributes)})) " if attributes else ""

    def generate_source(self, stem: str) -> str:
        lines = ["#define SINK (*(volatile long *)4096)"]
        own = [each for each in self.definitions if each.file_stem == stem]
        lines += [(self.generate_attributes(each) if each in own and each.is_static else "")
                  + f"{'static' if each.is_static else 'extern'} {each.format_declarator()};"
                  for each in self.list_visible(stem)]
        for each in own:
            is_function = each.kind == "function"
            lines += [("static " if each.is_static else self.generate_attributes(each))
                      + each.format_declarator()
                      + (self.generate_body if is_function else self.generate_initializer)(each)]
        return "\n".join(lines) + "\n"

    def compile_sources(self, flags: list[str], directory: Path) -> None:
        for stem, source in self.sources.items():
            (directory / f"{stem}.c").write_text(source)
        run([*CLANG, "-c", "-w", *flags, *(f"{stem}.c" for stem in FILE_STEMS)], directory)

    def get_object(self, stem: str, flags: list[str], cache_directory: Path) -> bytes:
        """Returns the file `stem` as compiled with `flags`, which it compiles on first use."""
        flags = [self.optimization, "-fPIE" if self.is_pie else "-fno-pic", *flags]
        key = hashlib.sha256(repr((self.sources, flags)).encode()).hexdigest()[:16]
        directory = cached(cache_directory / key, partial(self.compile_sources, flags))
        return (directory / f"{stem}.o").read_bytes()
