"""Checks that Tenon lays out a random script as GNU ld does: the entry point, every symbol's value,
and every section's address, load address, size, flags, bytes and dynamic relocations."""

import shlex
import struct
import zlib
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import NamedTuple

from workloads.host import TARGET, attempt

from .objects import (R_AARCH64_NONE, RELOCATION, SECTION_HEADER, SHF_ALLOC, SHF_TLS, SHN_ABS,
                      SHN_UNDEF, SHT_NOBITS, SHT_RELA, SHT_STRTAB, SHT_SYMTAB, STT_SECTION,
                      STT_TLS, SYMBOL)
from .scripts import GOT_SECTION, HERE, Case

Facts = dict[str, object]  # each under a name such as "address of .text"

PT_LOAD, PT_TLS = 1, 7
# GNU ld lists these symbols even if nothing uses them, and each linker fills these sections itself.
UNCOMPARED = ["_TLS_MODULE_BASE_", "_DYNAMIC", "_GLOBAL_OFFSET_TABLE_", ".comment"]


class Header(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Image:
    def __init__(self, path: Path) -> None:
        self.bytes = path.read_bytes()
        self.entry, program_offset, table_offset = struct.unpack_from("<3Q", self.bytes, 24)
        program_count, _, count, self.names = struct.unpack_from("<4H", self.bytes, 56)
        self.headers = [Header(*fields) for fields in struct.iter_unpack(
            SECTION_HEADER, self.bytes[table_offset:table_offset + count * 64])]
        self.by_address = sorted(self.headers[1:], key=lambda header: header.address)
        self.segments = list(struct.iter_unpack(
            "<II6Q", self.bytes[program_offset:program_offset + program_count * 56]))

    def string(self, table: int, offset: int) -> str:
        start = self.headers[table].offset + offset
        return self.bytes[start:self.bytes.index(0, start)].decode()

    def get_section_name(self, header: Header) -> str:
        return self.string(self.names, header.name)

    def contents(self, header: Header) -> bytes:
        return self.bytes[header.offset:header.offset + header.size]

    def load_addresses(self, header: Header) -> list[str]:
        if header.type == SHT_NOBITS:
            segment_type = PT_TLS if header.flags & SHF_TLS else PT_LOAD
            return [hex(load_address + header.address - start)
                    for kind, _, _, start, load_address, _, length, _ in self.segments
                    if kind == segment_type and start <= header.address < start + length]
        return [hex(load_address + header.offset - start)
                for kind, _, start, _, load_address, length, *_ in self.segments
                if kind == PT_LOAD and start <= header.offset < start + length]

    def is_usable(self) -> bool:
        """GNU ld may say nothing and yet load no segment, or break the thread-local block."""
        sections = [each for each in self.by_address if each.flags & SHF_ALLOC and each.size]
        block = [header for header in sections if header.flags & SHF_TLS]
        extents = [(start, start + length) for kind, _, _, start, _, _, length, _ in self.segments
                   if kind == PT_TLS]
        is_covered = all(start <= header.address and header.address + header.size <= end
                         for start, end in extents for header in block)
        return any(segment[0] == PT_LOAD for segment in self.segments) and is_covered and all(
            first.type != SHT_NOBITS and block[0].address % second.alignment == 0
            and not any(first.address < other.address < second.address for other in sections)
            for first, second in pairwise(block))

    def list_symbols(self) -> list[tuple[str, int, int]]:
        """Returns the name, section index and value of each defined symbol."""
        return [(self.string(table.link, offset), index, value)
                for table in self.headers if table.type == SHT_SYMTAB
                for offset, info, _, index, value, _
                in struct.iter_unpack(SYMBOL, self.contents(table))
                if index != SHN_UNDEF and (info & 15 < STT_SECTION or info & 15 == STT_TLS)]

    def summarize_contents(self, header: Header) -> object:
        """The order of relocations has no effect, and symbol indices are each linker's own."""
        if header.type != SHT_RELA:
            return zlib.crc32(self.contents(header))
        return sorted((hex(offset), kind, hex(addend)) for offset, kind, _, addend
                      in struct.iter_unpack(RELOCATION, self.contents(header))
                      if kind != R_AARCH64_NONE)

    def facts(self, case: Case) -> Facts:
        facts: Facts = {}
        for header in self.by_address:
            name = self.get_section_name(header)
            if header.type in [SHT_SYMTAB, SHT_STRTAB] or name in UNCOMPARED:
                continue
            name += " unallocated" * (not header.flags & SHF_ALLOC)
            while f"address of {name}" in facts:
                name += " again"
            facts |= {f"address of {name}": hex(header.address),
                      f"size of {name}": hex(header.size),
                      f"flags of {name}": (header.type == SHT_NOBITS, header.flags)}
            if header.type != SHT_NOBITS and header.size and name != GOT_SECTION:
                facts[f"bytes of {name}"] = self.summarize_contents(header)
            # Segments of PHDRS may overlap, so an address does not identify the one that has zeros.
            is_ambiguous = header.type == SHT_NOBITS and case.has_headers
            if header.size and header.flags & SHF_ALLOC and not is_ambiguous:
                facts[f"load address of {name}"] = self.load_addresses(header)
        for name, index, value in self.list_symbols():
            if name not in UNCOMPARED:
                facts[f"value of {name}"] = hex(value)
                # In a PIE, Tenon relocates the addresses that GNU ld leaves absolute.
                facts[f"absoluteness of {name}"] = (index == SHN_ABS and not case.is_pie
                                                    and not name.startswith(HERE))
        return facts | {"address of the entry point": hex(self.entry)}


def write_case(case: Case, arguments: list[str], directory: Path) -> None:
    for name, contents in case.files.items():
        (directory / name).write_bytes(contents)
    (directory / "arguments").write_text(shlex.join(arguments) + "\n")


class LayoutComparer:
    def __init__(self, linker: Path) -> None:
        self.linker = linker

    def trial(self, seed: int, folder: Path) -> str | None:
        random = Random(seed)
        is_pie = random.random() < 0.15
        # GNU ld decides which cases are valid.
        while True:
            case = Case(random, is_pie=is_pie)
            write_case(case, case.arguments, folder)
            reference = attempt([f"{TARGET}-ld", "--no-warn-rwx-segments", *case.arguments,
                                 "-o", "gnu"], folder)
            if reference.returncode == 0 and not reference.stderr:
                image = Image(folder / "gnu")
                if image.is_usable():
                    break
        result = attempt([self.linker, *case.arguments, "-o", "tenon"], folder)
        if result.returncode:
            return f"Tenon failed: {result.stderr.partition(chr(10))[0]}"
        expected, found = image.facts(case), Image(folder / "tenon").facts(case)
        differences = [key for key in expected | found if expected.get(key) != found.get(key)]
        (folder / "differences").write_text("".join(
            f"{key}: GNU ld {expected.get(key)}, Tenon {found.get(key)}\n" for key in differences))
        return f"{differences[0].partition(' of ')[0]} differs" if differences else None
