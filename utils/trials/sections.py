"""Finds the parts of a valid ELF file."""

import struct

SHT_NOBITS = 8


def find_header_table(data: bytes) -> range:
    start, count = struct.unpack_from("<Q12xH", data, 40)
    return range(start, start + 64 * count)


def find_sections(data: bytes, prefix: bytes = b"") -> list[range]:
    """The bytes of each section whose name begins with `prefix`."""
    headers = [struct.unpack_from("<II16xQQ", data, at) for at in find_header_table(data)[::64]]
    names = headers[struct.unpack_from("<H", data, 62)[0]][2]
    return [range(offset, offset + size) for name, kind, offset, size in headers
            if size and kind != SHT_NOBITS and data.startswith(prefix, names + name)]
