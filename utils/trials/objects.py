"""Writes small AArch64 objects and archives. Starting an assembler would take longer than the two
links that a trial compares."""

import struct
from dataclasses import dataclass, field

SHT_PROGBITS, SHT_SYMTAB, SHT_STRTAB, SHT_RELA, SHT_NOTE, SHT_NOBITS = 1, 2, 3, 4, 7, 8
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR, SHF_TLS = 1, 2, 4, 0x400
SHN_UNDEF, SHN_ABS, SHN_COMMON = 0, 0xfff1, 0xfff2
STT_OBJECT, STT_SECTION, STT_TLS = 1, 3, 6
GLOBAL = 1 << 4
R_AARCH64_NONE, R_AARCH64_ABS64, R_AARCH64_PREL32 = 0, 257, 261
SECTION_HEADER, SYMBOL, RELOCATION = "<IIQQQQIIQQ", "<IBBHQQ", "<QIIq"
FILE_HEADER_SIZE = 64


@dataclass(frozen=True)
class Relocation:
    offset: int
    type: int
    symbol_name: str
    addend: int


@dataclass(frozen=True)
class Section:
    name: str
    type: int
    flags: int
    alignment: int
    contents: bytearray
    label: str  # a global symbol at its start
    relocations: list[Relocation] = field(default_factory=list)


@dataclass(frozen=True)
class Common:
    name: str
    size: int
    alignment: int


def object_file(sections: list[Section], commons: list[Common]) -> bytes:
    strings, body = bytearray(1), bytearray()
    headers, symbols = [bytes(struct.calcsize(SECTION_HEADER))], [bytes(struct.calcsize(SYMBOL))]

    def intern(text: str) -> int:
        strings.extend(text.encode() + b"\0")
        return len(strings) - len(text) - 1

    def add(name: int, kind: int, flags: int, alignment: int, contents: bytes | bytearray,
            link: int = 0, info: int = 0, entry_size: int = 0) -> None:
        body.extend(bytes(-len(body) % 8))
        headers.append(struct.pack(SECTION_HEADER, name, kind, flags, 0,
                                   FILE_HEADER_SIZE + len(body), len(contents), link, info,
                                   alignment, entry_size))
        body.extend(b"" if kind == SHT_NOBITS else contents)

    for section in sections:
        info = GLOBAL | (STT_TLS if section.flags & SHF_TLS else 0)
        symbols.append(struct.pack(SYMBOL, intern(section.label), info, 0, len(headers), 0, 0))
        add(intern(section.name), section.type, section.flags, section.alignment, section.contents)
    symbols += [struct.pack(SYMBOL, intern(common.name), GLOBAL | STT_OBJECT, 0, SHN_COMMON,
                            common.alignment, common.size) for common in commons]
    names = ["", *(section.label for section in sections), *(common.name for common in commons)]
    for relocation in (each for section in sections for each in section.relocations):
        if relocation.symbol_name not in names:
            names.append(relocation.symbol_name)
            symbols.append(struct.pack(SYMBOL, intern(names[-1]), GLOBAL, 0, SHN_UNDEF, 0, 0))
    symbol_table_index = len(headers) + sum(bool(section.relocations) for section in sections)
    for index, section in enumerate(sections, 1):
        table = b"".join(struct.pack(RELOCATION, each.offset, each.type,
                                     names.index(each.symbol_name), each.addend)
                         for each in section.relocations)
        if table:
            add(intern(f".rela{section.name}"), SHT_RELA, 0, 8, table, symbol_table_index, index,
                struct.calcsize(RELOCATION))
    add(intern(".symtab"), SHT_SYMTAB, 0, 8, b"".join(symbols), len(headers) + 1, 1,
        len(symbols[0]))
    add(intern(".strtab"), SHT_STRTAB, 0, 1, bytes(strings))
    body.extend(bytes(-len(body) % 8))
    relocatable, aarch64 = 1, 183
    return (struct.pack("<16sHHIQQQI6H", b"\x7fELF\2\1\1", relocatable, aarch64, 1, 0, 0,
                        FILE_HEADER_SIZE + len(body), 0, FILE_HEADER_SIZE, 0, 0, len(headers[0]),
                        len(headers), len(headers) - 1) + body + b"".join(headers))


def archive(members: dict[str, bytes]) -> bytes:
    """It has no index, so GNU ld takes it only under --whole-archive."""
    return b"!<arch>\n" + b"".join(
        f"{name + '/':16}{0:<12}{0:<6}{0:<6}{644:<8}{len(contents):<10}`\n".encode() + contents
        for name, contents in members.items())
