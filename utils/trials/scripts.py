"""Generates random linker scripts, and objects with sections for them to place.

docs/scripts.md lists where Tenon differs from GNU ld on purpose. The cases steer clear of those
differences that would otherwise come up often."""

import struct
from collections.abc import Callable
from functools import partial
from random import Random

from .objects import (R_AARCH64_ABS64, R_AARCH64_PREL32, SHF_ALLOC, SHF_EXECINSTR, SHF_TLS,
                      SHF_WRITE, SHT_NOBITS, SHT_NOTE, SHT_PROGBITS, Common, Relocation, Section,
                      archive, object_file)

CODE, CONSTANT, VARIABLE = SHF_ALLOC | SHF_EXECINSTR, SHF_ALLOC, SHF_ALLOC | SHF_WRITE
# The type and flags of each kind of input section, in the usual order of a script.
KINDS = {".note.x": (SHT_NOTE, CONSTANT), ".text": (SHT_PROGBITS, CODE),
         ".fast": (SHT_PROGBITS, CODE), ".rodata": (SHT_PROGBITS, CONSTANT),
         "table": (SHT_PROGBITS, CONSTANT), ".tdata": (SHT_PROGBITS, VARIABLE | SHF_TLS),
         ".tbss": (SHT_NOBITS, VARIABLE | SHF_TLS), ".state": (SHT_PROGBITS, VARIABLE),
         ".data": (SHT_PROGBITS, VARIABLE), ".bss": (SHT_NOBITS, VARIABLE),
         ".noinit": (SHT_NOBITS, VARIABLE), ".info": (SHT_PROGBITS, 0)}
USUAL = [".text", ".rodata", ".data", ".bss"]
THREAD_LOCAL = [".tdata", ".tbss"]
HERE = "here"  # starts the name of a symbol that is set to the location counter
GOT_SECTION = ".tables"
SUFFIXES = ["", "", "", ".a", ".b", ".c", ".30", ".200"]
FILE_PATTERNS = ["*"] * 16 + ["a.o", "*b.o", "[ab].o", "libc.a:", "*.a:c.o", ":*.o", "*:d.o",
                              "SORT(*)", "EXCLUDE_FILE(a.o) *", "EXCLUDE_FILE(*.a:c.o) *"]
SORTS = ["SORT({})", "SORT_BY_NAME({})", "SORT_BY_ALIGNMENT({})", "SORT_NONE({})",
         "SORT_BY_NAME(SORT_BY_ALIGNMENT({}))", "SORT_BY_ALIGNMENT(SORT_BY_NAME({}))"]
OPERATORS = "+ + + - - * & | << >> / % < <= > >= == != && ||".split()
TYPES = ["(NOLOAD)", "(NOLOAD)", "(READONLY)", "(TYPE = SHT_PROGBITS)", "(TYPE = SHT_NOTE)"]
FILLS = ["0xa5", "0x9090", "0x11223344", "0x1234567", "0x0102030405060708090a", "258", "1 + 0x20"]
REGIONS = {"ROM": ("rx", 0x80_0000), "RAM": ("w!x", 0x88_0000), "FAR": ("a", 0x90_0000)}
OPTIONS = ["-N", "-n", "--sort-section=name", "--sort-section=alignment", "--sort-common",
           "-zmax-page-size=4096", "-zseparate-code", "--defsym=given=0x1234", "-Ttext=0xe00000",
           "-Tdata=0xc00000", "--section-start=table=0xd00000", "-Ttext-segment=0x300000",
           "--orphan-handling=discard", "-u__start_table", "-u__stop_table"]


class Case:
    """One script with its inputs and options. Most, but not all, are valid.

    If `compiled_labels` is given, the caller supplies compiled inputs that define those symbols,
    and the script is valid whatever their sizes."""

    def __init__(self, random: Random, compiled_labels: list[str] | None = None,
                 is_pie: bool = False) -> None:
        self.random = random
        self.is_pie = is_pie
        self.is_compiled = compiled_labels is not None
        self.arguments = [option for option in OPTIONS if self.chance(0.04)]
        if self.chance(0.25):
            self.arguments = [each for each in self.arguments if not each.startswith("-u__")]
            self.arguments += ["--gc-sections"]
        self.arguments += ["-pie", "--no-dynamic-linker"] * is_pie
        self.arguments += ["--no-check-sections"] * self.is_compiled
        self.discarded = random.choice([".fast", ".rodata", "table"]) if self.chance(0.15) else ""
        self.kinds = [kind for kind in KINDS if self.chance(0.9 if kind in USUAL else 0.35)]
        if "--gc-sections" in self.arguments and ".info" in self.kinds:
            self.kinds.remove(".info")
        self.labels = list(compiled_labels or [])  # that expressions may use
        self.section_count = 0
        self.symbols: list[str] = []  # assigned so far
        self.outputs: list[str] = []  # described so far
        self.provided: list[str] = []
        self.has_memory = self.chance(0.4)
        self.has_file_patterns = self.chance(0.5) or not self.is_compiled
        self.has_headers = self.chance(0.15)
        self.next_address = 0x40_0000
        self.next_load_address = 0xa0_0000
        self.files = {} if self.is_compiled else self.generate_inputs()
        if "--orphan-handling=discard" in self.arguments or not self.labels:
            self.labels = ["anchor"]
            self.arguments += ["--defsym=anchor=0x100"]
        has_relro = self.chance(0.5) and not {"-n", "-N"} & set(self.arguments)
        self.arguments += ["-zrelro" if has_relro else "-znorelro"]
        self.arguments += ["-znoexecstack"] * self.chance(0.5)
        self.files["script.ld"] = self.whole_script().encode()
        if not self.is_compiled and not is_pie and self.chance(0.04):
            self.use_builtin_script()
        self.arguments += [f"-u{name}" for name in self.provided if self.chance(0.6)]
        text = b"".join(self.files[name] for name in self.files if name.endswith(".ld")).decode()
        if "--gc-sections" in self.arguments:
            self.arguments += [f"-u{label}" for label in self.labels if label in text]

    def use_builtin_script(self) -> None:
        self.arguments = [each for each in self.arguments
                          if not each.endswith((".ld", ".o", ".a", "relro"))]
        self.arguments += ["-maarch64elf", "a.o", "b.o", "libc.a"]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def section(self, name: str, kind: str, label: str) -> Section:
        self.section_count += 1
        if kind not in [self.discarded, *THREAD_LOCAL]:
            self.labels.append(label)
        if kind == ".note.x":
            note = bytearray(struct.pack("<3I", 0, 0, 99))
            return Section(kind, *KINDS[kind], 4, note, label)
        size = self.random.choice([int(kind in THREAD_LOCAL), 1, 3, 4, 8, 20, 100, 0x1234])
        size += -size % 4 if KINDS[kind][1] == CODE else 0
        alignments = [1, 1, 4, 4, 8, 16, 64, 4096] if size or self.chance(0.1) else [1]
        return Section(name, *KINDS[kind], self.random.choice(alignments),
                       bytearray([self.section_count]) * size, label)

    def generate_sections(self, stem: str) -> list[Section]:
        names = {kind + ("" if kind in [".note.x", ".tbss"] else self.random.choice(SUFFIXES)): kind
                 for kind in self.random.choices(self.kinds or USUAL, k=self.random.randint(1, 8))}
        sections = [self.section(name, kind, f"{stem}_{index}")
                    for index, (name, kind) in enumerate(names.items())]
        if stem == "a":
            code = bytearray(b"boot" * 6)
            sections.insert(0, Section(".text", *KINDS[".text"], 4, code, "_start"))
        return sections

    def add_relocations(self, section: Section, target_names: list[str]) -> None:
        """In a PIE, a pointer in writable data needs a dynamic relocation."""
        is_pointer = section.flags & SHF_WRITE or not (self.is_pie or self.chance(0.5))
        for offset in range(0, min(len(section.contents), 24) - 7, 8):
            if self.chance(0.5):
                section.contents[offset:offset + 8] = bytes(8)
                section.relocations.append(Relocation(
                    offset, R_AARCH64_ABS64 if is_pointer else R_AARCH64_PREL32,
                    self.random.choice(target_names), self.random.choice([0, 0, 4])))

    def generate_inputs(self) -> dict[str, bytes]:
        sections = {stem: self.generate_sections(stem) for stem in "abdc"}
        allocated = [each for group in sections.values() for each in group
                     if each.flags & SHF_ALLOC and each.type != SHT_NOTE]
        target_names = ["_start", *(each.label for each in allocated if each.label in self.labels)]
        for section in allocated:
            if section.type == SHT_PROGBITS and "--orphan-handling=discard" not in self.arguments:
                self.add_relocations(section, target_names)
        if self.is_pie:  # so that neither linker has an empty relocation table or GOT section
            sections["a"] += [Section(".anchor", SHT_PROGBITS, VARIABLE, 8, bytearray(8), "pointer",
                                      [Relocation(0, R_AARCH64_ABS64, "pointer", 0)])]
        objects = {f"{stem}.o": object_file(
            group, [Common(f"{stem}_common", self.random.randint(1, 40), 8)] * self.chance(0.15))
            for stem, group in sections.items()}
        return {"a.o": objects.pop("a.o"), "b.o": objects.pop("b.o"), "libc.a": archive(objects)}

    def number(self) -> str:
        return self.random.choice(["0", "1", "2", "7", "16", "0x40", "010", "4K", "0x1001", "20h"])

    def alignment(self) -> str:
        return self.random.choice(["1", "4", "8", "16", "64", "0x100", "4K"])

    def operand(self) -> str:
        choices = [self.number(), ".", ".", f"ALIGN({self.alignment()})",
                   self.random.choice(self.labels), "CONSTANT(MAXPAGESIZE)",
                   f"DEFINED({self.random.choice(['given', 's1', f'{HERE}3', self.labels[-1]])})"]
        if self.chance(0.2):
            choices += ["SIZEOF_HEADERS", f"NEXT({self.alignment()})", f"BLOCK({self.alignment()})",
                        "CONSTANT(COMMONPAGESIZE)", 'SEGMENT_START("text-segment", 0x1000)']
        choices += self.random.sample(self.symbols, min(2, len(self.symbols)))
        if self.outputs:
            queries = self.random.sample(["ADDR", "LOADADDR", "SIZEOF", "ALIGNOF"], 2)
            choices += [f"{query}({self.random.choice(self.outputs)})" for query in queries]
        if self.has_memory:
            choices += [f"{self.random.choice(['ORIGIN', 'LENGTH'])}(RAM)"]
        return self.random.choice(choices)

    def expression(self, depth: int = 2) -> str:
        if depth == 0 or self.chance(0.4):
            return self.operand()
        left, right = self.expression(depth - 1), self.expression(depth - 1)
        if self.chance(0.3):
            return self.random.choice([
                f"ABSOLUTE({left})", f"MAX({left}, {right})", f"MIN({left}, {right})",
                f"ALIGN({left}, {self.alignment()})", f"LOG2CEIL({left})", f"~{left}", f"!{left}",
                f"-({left})", f"({self.operand()} ? {left} : {right})"])
        operator = self.random.choice(OPERATORS)
        if operator in ["<<", ">>", "/", "%"]:
            return f"({left} {operator} {self.random.randint(1, 9)})"
        return f"({left} {operator} {right})" if self.chance(0.7) else f"{left} {operator} {right}"

    def assignment(self) -> str:
        value = "." if self.chance(0.4) else self.expression()
        name = f"{HERE if value == '.' else 's'}{len(self.symbols) + len(self.provided)}"
        if self.chance(0.15):
            self.provided.append(name)
            return f"{self.random.choice(['PROVIDE', 'PROVIDE_HIDDEN'])}({name} = {value});"
        self.symbols.append(name)
        if self.chance(0.1):
            operator = self.random.choice("+= -= *= /= <<= >>= &= |=".split())
            return f"{name} = {value}; {name} {operator} {self.random.choice([3, 0x30])};"
        return f"HIDDEN({name} = {value});" if self.chance(0.1) else f"{name} = {value};"

    def step(self) -> str:
        return self.random.choice([f". = ALIGN({self.alignment()});", f". += {self.number()};",
                                   f". = ALIGN(., {self.alignment()}) + {self.number()};",
                                   ". = ALIGN(. != 0 ? 8 : 1);", ". = .;"])

    def rule(self, kind: str) -> str:
        patterns = self.random.choice([[kind], [kind, f"{kind}.*"], [kind, f"{kind}.*"],
                                       [f"{kind}*"], [f"{kind}*"], [f"{kind}.[ab]", f"{kind}.?0"],
                                       [f"{kind}.[ac]*"], [f"{kind}.?", f"{kind}*"]])
        file = self.random.choice(FILE_PATTERNS) if self.has_file_patterns else "*"
        # GNU ld crashes if it has to sort files but not their sections.
        if self.chance(0.25) or "SORT" in file:
            sort = self.random.choice(SORTS[:3] if "SORT" in file else SORTS)
            patterns = [(sort if "SORT" in file or self.chance(0.7)
                         else self.random.choice(["{}", "{}", *SORTS])).format(pattern)
                        for pattern in patterns]
        elif self.chance(0.05):
            patterns[0] = f"EXCLUDE_FILE(*b.o *.a) {patterns[0]}"
        elif self.chance(0.04):
            patterns = [f"SORT_BY_INIT_PRIORITY({kind}.[0-9]*)", kind]
        text = f"{file}({' '.join(patterns)})"
        if self.chance(0.03) and "SORT" not in text:
            text = f"INPUT_SECTION_FLAGS({self.random.choice(['', '!'])}SHF_WRITE) {text}"
        text = f"KEEP({text})" if self.chance(0.2) else text
        if kind == ".data" and self.chance(0.1):
            return f"{text} {self.random.choice(['CONSTRUCTORS', 'SORT(CONSTRUCTORS)'])}"
        return f"{text} *(COMMON)" if kind == ".bss" and self.chance(0.5) else text

    def body(self, kind: str) -> str:
        if kind in THREAD_LOCAL:
            return f"*({kind} {kind}.*)"
        kinds = [kind] * self.random.randint(1, 2) + [self.random.choice(USUAL)] * self.chance(0.15)
        makers: list[Callable[[], str]] = [partial(self.rule, each) for each in kinds]
        for _ in range(self.random.choice([0, 0, 1, 2, 4])):
            weights = [5, 3, KINDS[kind][0] != SHT_NOBITS]
            extra = self.random.choices([self.assignment, self.step, self.data], weights)[0]
            makers.insert(self.random.randint(0, len(makers)), extra)
        return " ".join(make() for make in makers)

    def maybe_included(self, text: str) -> str:
        if self.chance(0.98):
            return text
        name = f"part{len(self.files)}.ld"
        self.files[name] = text.encode()
        return f"INCLUDE {name}"

    def data(self) -> str:
        if self.chance(0.3):
            return f"FILL({self.random.choice(FILLS)});"
        command = self.random.choice(["BYTE", "SHORT", "LONG", "QUAD", "SQUAD"])
        return f"{command}({self.expression(1)})"

    def fresh_address(self) -> str:
        self.next_address += self.random.choice([0x2_0000, 0x4_0000, 0x2_0004, 0x2_1230])
        return hex(self.next_address)

    def fresh_load_address(self) -> str:
        self.next_load_address += 0x2_0000
        if self.outputs and self.chance(0.3):
            return f"LOADADDR({self.outputs[-1]}) + SIZEOF({self.outputs[-1]})"
        return hex(self.next_load_address)

    def output(self, kind: str) -> str:
        is_in_option = kind == "table" and any("table" in option for option in self.arguments)
        is_in_option |= kind == ".text" and "-Ttext=0xe00000" in self.arguments
        is_in_option |= kind == ".data" and any("-Tdata" in option for option in self.arguments)
        name = kind if is_in_option or self.chance(0.85) else f".out{len(self.outputs)}"
        is_writable = KINDS[kind][1] & SHF_WRITE
        head, attributes, tail = [name], [], []
        if kind == ".info" or (not self.has_memory and self.chance(0.12)):
            head += ["0" if kind == ".info" else self.random.choice(
                [self.fresh_address(), f"ALIGN({self.alignment()})", "."])]
        # GNU ld pads a PIE's relocation table for the sections that it does not load.
        can_have_type = self.is_compiled or not self.is_pie
        if self.chance(0.1) and can_have_type and kind not in [".info", *THREAD_LOCAL]:
            head += [self.random.choice(TYPES + ["(INFO)", "(COPY)"] * (kind not in USUAL))]
        if self.has_memory and self.chance(0.8):
            tail += [f"> {'RAM' if is_writable else self.random.choice(['ROM', 'CODE', 'FAR'])}"]
        if self.has_memory and self.chance(0.3):
            tail += ["AT> ROM"]
        elif self.chance(0.1):
            attributes += [f"AT({self.fresh_load_address()})"]
        if self.chance(0.2):
            attributes += [self.random.choice([f"ALIGN({self.alignment()})", "ALIGN_WITH_INPUT"])]
        if self.chance(0.06) and not self.is_compiled:
            attributes += [f"SUBALIGN({self.alignment()})"]
        is_conditional = self.chance(0.04) and not is_in_option
        if is_conditional:
            attributes += [self.random.choice(["ONLY_IF_RO", "ONLY_IF_RW"])]
        if self.has_headers and self.chance(0.7):
            tail += [":data" if is_writable else ":text"]
        self.outputs += [name] * (not is_conditional)
        body = self.rule(kind) if is_conditional else self.body(kind)
        has_fill = self.chance(0.1)
        tail += [f"={self.random.choice(FILLS)},"] * has_fill
        body = self.maybe_included(body + f" *({kind})" * (has_fill or "FILL" in body))
        return f"{' '.join(head)} : {' '.join(attributes)} {{ {body} }} {' '.join(tail)}"

    def overlay(self) -> str:
        names = [f".ov{len(self.outputs) + index}" for index in range(2)]
        sections = " ".join(f"{name} {{ {file}(.fast* .state*) LONG(1) }}"
                            for name, file in zip(names, ["*a.o", "*b.o"]))
        ban = self.random.choice(["", "NOCROSSREFS"])
        text = (f"OVERLAY : {ban} {{ {sections} }} > FAR AT> ROM" if self.has_memory else
                f"OVERLAY {self.fresh_address()} : {ban} AT({self.fresh_load_address()}) "
                f"{{ {sections} }}")
        self.outputs += names
        self.provided += [f"__load_stop_{name[1:]}" for name in names]
        return text

    def add_dynamic_sections(self, lines: list[str]) -> None:
        """Discards or pads the tables whose size is each linker's own, as boot loaders do."""
        placement = "> FAR" * self.has_memory
        outputs = [f".rela.dyn : {{ *(.rela*) }} {placement}"]
        if self.chance(0.4):
            pattern = self.random.choice([".rela.data*", ".rela.state*", ".rela.data"])
            outputs.insert(0, f".early_rela : {{ *({pattern}) }} {placement}")
        index = self.random.randint(1, len(lines))
        lines[index:index] = outputs
        lines += [f"{GOT_SECTION} : {{ KEEP(*(.anchor)) *(.got .got.plt) . = 0x400; }} {placement}"]
        names = ".dynsym .dynstr .dynamic .dynbss .hash .gnu.hash .gnu.version* .plt"
        names += " .data.rel.ro" * (not self.is_compiled)
        lines.insert(1, f"/DISCARD/ : {{ *({names}) }}")

    def sections_command(self) -> str:
        kinds = [kind for kind in KINDS if self.chance(0.85 if kind in USUAL else 0.45)]
        if self.chance(0.15):
            self.random.shuffle(kinds)
        has_data_segment = not self.has_memory and self.chance(0.2) and ".state" in kinds[:-1]
        base = self.random.choice(["0x200000", "0x200000", 'SEGMENT_START("text", 0x200000)',
                                   'SEGMENT_START("text-segment", 0x200000)'])
        loads_headers = self.chance(0.5)
        lines = [f". = {base}{' + SIZEOF_HEADERS' * loads_headers};"]
        for kind in kinds:
            if has_data_segment and kind == next(k for k in kinds if KINDS[k][1] & SHF_WRITE):
                lines += [". = DATA_SEGMENT_ALIGN(CONSTANT(MAXPAGESIZE), 0x1000);"]
            lines += [self.maybe_included(self.output(kind))]
            if has_data_segment and kind == ".state":
                lines += [f". = DATA_SEGMENT_RELRO_END({self.random.choice([0, 24])}, .);"]
            for _ in range(self.random.choice([0, 0, 1, 2, 3])):
                lines += [self.random.choices([self.assignment, self.step], [2, 1])[0]()]
            if self.chance(0.02):
                lines += [self.overlay()]
        if has_data_segment:
            lines += [". = DATA_SEGMENT_END(.);"]
        if self.discarded:
            rule = self.random.choice(["*({}*)", "KEEP(*({}*))"]).format(self.discarded)
            lines.insert(self.random.choice([1, len(lines)]), f"/DISCARD/ : {{ {rule} }}")
        if self.is_pie:
            self.add_dynamic_sections(lines)
        return "SECTIONS {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"

    def inputs(self) -> str:
        """The commands that name inputs. The command line gets the other inputs."""
        commands, names = self.random.choices([
            ("", "a.o b.o"), ("STARTUP(b.o)", "a.o"), ("INPUT(a.o, b.o)", ""),
            ("SEARCH_DIR(.) GROUP(b.o)", "a.o")], [12, 1, 1, 1])[0]
        self.arguments += ["-Tscript.ld", *names.split(), "--whole-archive", "libc.a"]
        return commands

    def whole_script(self) -> str:
        commands = [self.sections_command()]
        # In a PIE, the pattern would also match relocation tables.
        if self.chance(0.05) and self.outputs and not self.is_pie:
            side = self.random.choice(["AFTER", "BEFORE"])
            text = "SECTIONS { .inserted : { *(.*.c) mark = .; } }"
            text += f" INSERT {side} {self.random.choice(self.outputs)};"
            self.files["insert.ld"] = text.encode()
            self.arguments += ["-Tinsert.ld"]
        before = [f"ENTRY({self.random.choice(['_start', self.labels[-1]])})"]
        before += [self.inputs()]
        if self.chance(0.05):
            before += ['LD_FEATURE("SANE_EXPR")']
        if self.has_memory:
            before += ["MEMORY {", *(f"  {name} ({flags}) : ORIGIN = {origin:#x}, LENGTH = 512K"
                                     for name, (flags, origin) in REGIONS.items()), "}",
                       'REGION_ALIAS("CODE", ROM)']
        if self.has_headers:
            headers = self.random.choice(["", "", "FILEHDR PHDRS"])
            flags = self.random.choice(["", "FLAGS(6)"])
            before += [f"PHDRS {{ text PT_LOAD {headers}; data PT_LOAD {flags}; }}"]
        if self.chance(0.3) and self.symbols and self.outputs:
            later = self.random.choice(self.symbols)
            before += [f"ahead = {later};", f"size = SIZEOF({self.random.choice(self.outputs)});"]
            commands += [f'ASSERT(ABSOLUTE(ahead) == ABSOLUTE({later}), "stale")']
        if self.chance(0.1):
            commands += [f"EXTERN({self.random.choice(self.labels + self.provided)})",
                         f'ASSERT({self.random.choice(self.labels)} || 1, "never")']
        return "\n".join(before + commands) + "\n"
