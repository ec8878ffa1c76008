"""Compares the allocated sections of Tenon's output with those of GNU ld's."""

import struct
from pathlib import Path
from typing import NamedTuple

from trials.layouts import Image
from trials.objects import SHF_ALLOC, SHT_NOBITS

# GNU ld orders the entries of these by its hash table, as it does the GOT's.
SYMBOL_TABLES = {".dynsym", ".dynstr", ".hash", ".gnu.hash"}
LOAD_OFFSET_MASK = 0x003ffc00  # of LOAD_INSTRUCTION
LOAD_INSTRUCTION = 0xf9400000  # ldr x0, [x0, #0]


class Section(NamedTuple):
    address: int
    load_addresses: list[str]
    size: int
    contents: bytes


def read_sections(file: Path) -> dict[str, Section]:
    image = Image(file)
    sections = {}
    for header in image.headers:
        if header.flags & SHF_ALLOC and header.size:
            has_contents = header.type != SHT_NOBITS
            sections[image.string(image.names, header.name)] = Section(
                header.address, image.load_addresses(header) if has_contents else [], header.size,
                image.contents(header) if has_contents else b"")
    return sections


def describe_difference(actual: Section | None, expected: Section | None) -> str | None:
    if actual is None or expected is None:
        return f"is only in {'Tenon' if actual else 'GNU ld'}'s output"
    if actual.address != expected.address:
        return f"has the address {actual.address:#x}, not {expected.address:#x}"
    if actual.size != expected.size:
        return f"has the size {actual.size:#x}, not {expected.size:#x}"
    if actual.load_addresses != expected.load_addresses:
        return f"has the load address {actual.load_addresses}, not {expected.load_addresses}"
    offsets = [offset for offset, byte in enumerate(actual.contents)
               if byte != expected.contents[offset]]
    return f"differs in {len(offsets)} bytes, from offset {offsets[0]:#x}" if offsets else None


def list_words(section: Section, word_format: str) -> list[int]:
    return [word for word, in struct.iter_unpack(word_format, section.contents + bytes(
        -len(section.contents) % 8))]


def differs_by_symbol_order(name: str, actual: Section, expected: Section) -> bool:
    """Whether `actual` is `expected` but for the order of dynamic symbols and GOT entries."""
    if actual._replace(contents=b"") != expected._replace(contents=b""):
        return False
    if name in SYMBOL_TABLES:
        return True
    if name == ".got":
        return sorted(list_words(actual, "<Q")) == sorted(list_words(expected, "<Q"))
    return all(word == other or (word & 0xffc00000 == LOAD_INSTRUCTION
                                 and not (word ^ other) & ~LOAD_OFFSET_MASK)
               for word, other in zip(list_words(actual, "<I"), list_words(expected, "<I")))


def compare_files(tenon_file: Path, gnu_file: Path, is_exact: bool) -> list[str]:
    """Prints a summary, and returns the differences. Symbol order counts only if `is_exact`."""
    actual, expected = read_sections(tenon_file), read_sections(gnu_file)
    names = list(expected | actual)
    differences = {name: difference for name in names
                   if (difference := describe_difference(actual.get(name), expected.get(name)))}
    reordered = [name for name in differences
                 if not is_exact and name in actual and name in expected
                 and differs_by_symbol_order(name, actual[name], expected[name])]
    print(f"{tenon_file.name}: {len(names) - len(differences)} of {len(names)} allocated sections "
          "have GNU ld's address and contents"
          + (f"; only symbol order differs in {', '.join(reordered)}" if reordered else ""))
    return [f"{tenon_file.name}: {name} {difference}"
            for name, difference in differences.items() if name not in reordered]
