"""Links with one input damaged at random. Tenon may succeed or fail, but only cleanly."""

import re
import shlex
from pathlib import Path
from random import Random

from workloads.host import Failure, attempt

from .samples import SAMPLES, build_samples
from .sections import find_header_table, find_sections

EDGES = [0, 1, 2, 3, 7, 8, 0x10, 0x40, 0x7f, 0x80, 0xff, 0xff00, 0xfff1, 0xfff2, 0xffff, 1 << 20,
         1 << 31, (1 << 32) - 1, 1 << 40, 1 << 63, (1 << 64) - 8, (1 << 64) - 1]
NUMBERS = [b"0", b"-1", b"3", b"0xffffffffffffffff", b"0x8000000000000000", b"1 << 40", b"."]
# A damaged file may still be valid, and ask for a layout that fails elsewhere.
CONSEQUENCES = re.compile("is out of range|must be adjacent")
OLD_OUTPUT = b"the old output"
LIMITS = ["prlimit", f"--fsize={64 << 20}", "--cpu=10"]
SANITIZERS = {"ASAN_OPTIONS": "exitcode=99:allocator_may_return_null=1",
              "UBSAN_OPTIONS": "exitcode=99"}


def regions(data: bytes, only: bytes | None) -> list[range]:
    """The parts to choose from. An ELF file's small tables get as much damage as its large ones."""
    if not data.startswith(b"\x7fELF"):
        return [range(len(data)), range(200), range(max(len(data) - 900, 0), len(data))]
    sections = find_sections(data, only or b"")
    headers = [range(64)] + [find_header_table(data)] * (len(sections) // 2)
    return sections if only else sections + headers


def damage_binary(random: Random, data: bytes, only: bytes | None) -> bytes:
    result = bytearray(data)
    parts = regions(data, only)
    for _ in range(random.choice([1, 1, 2, 4])):
        place = random.choice(random.choice(parts))
        if random.random() < 0.4:
            result[place] ^= 1 << random.randrange(8)
        else:
            width = random.choice([1, 2, 4, 8])
            place -= place % width
            result[place:place + width] = random.choice(EDGES).to_bytes(8, "little")[:width]
    return bytes(result[:random.randrange(len(data))] if random.random() < 0.04 else result)


def damage_text(random: Random, data: bytes) -> bytes:
    tokens = re.findall(rb"[\w.]+|\s+|.", data)
    for _ in range(random.choice([1, 1, 2, 4])):
        place = random.randrange(len(tokens))
        other = random.randrange(len(tokens))
        tokens[place] = random.choice(NUMBERS if tokens[place][:1].isdigit() else [
            b"", tokens[other], b"".join(tokens[other:other + 12]), random.randbytes(1),
            tokens[place] * random.choice([2, 5000])])
    return b"".join(tokens)


def describe_crash(status: int, errors: str) -> str:
    place = re.search(r"[\w./]+:\d+:\d+: runtime error: \D*|SUMMARY: .*", errors)
    return f"status {status}" + (f": {place[0].strip()}" if place else "")


class Mutator:
    def __init__(self, linker: Path, work: Path) -> None:
        self.linker = linker
        self.samples = build_samples(work / "samples")

    def trial(self, seed: int, folder: Path) -> str | None:
        random = Random(seed)
        sample = SAMPLES[seed % len(SAMPLES)]
        for path in self.samples.iterdir():
            (folder / path.name).symlink_to(path)
        data = (self.samples / sample.file).read_bytes()
        name = f"damaged-{sample.file}"
        (folder / name).write_bytes(
            damage_binary(random, data, b".eh_frame" if sample.target == "eh-frame" else None)
            if b"\0" in data else damage_text(random, data))
        (folder / "out").write_bytes(OLD_OUTPUT)
        command = [str(self.linker), *sample.command(name), "-o", "out"]
        (folder / "command").write_text(shlex.join(command) + "\n")

        try:
            result = attempt([*LIMITS, *command], folder, SANITIZERS, timeout=300)
        except Failure:
            return f"{sample.target}: a hang"
        is_old = (folder / "out").exists() and (folder / "out").read_bytes() == OLD_OUTPUT
        if result.returncode not in (0, 1):
            return f"{sample.target}: {describe_crash(result.returncode, result.stderr)}"
        if result.returncode == 1 and "error:" not in result.stderr:
            return f"{sample.target}: a failure with no message"
        # Damaged text may well be valid, and wrong only about some other file.
        if result.returncode == 1 and b"\0" in data and name not in result.stderr:
            message = result.stderr.partition("error: ")[2].splitlines()[0]
            if not CONSEQUENCES.search(message):
                return f"{sample.target}: the error does not name the file: {message[:70]}"
        if is_old != (result.returncode == 1):
            return f"{sample.target}: the output is {'old' if is_old else 'lost'}"
        if any(folder.glob(".*")):
            return f"{sample.target}: a temporary file is left"
        return None
