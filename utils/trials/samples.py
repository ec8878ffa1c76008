"""Small valid links, each with one input marked to be damaged. The sources are in inputs/."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from workloads.host import CLANG, TARGET, empty_folder, run, run_all

SOURCES = Path(__file__).resolve().parent / "inputs"


@dataclass(frozen=True)
class Sample:
    target: str  # the parser that it exercises
    file: str
    arguments: str  # {} is the file

    def command(self, path: str) -> list[str]:
        return [word.format(path) for word in self.arguments.split()]


SAMPLES = [
    Sample("object", "program.o", "-shared {} library.o --eh-frame-hdr --build-id -Map=/dev/null"),
    Sample("object", "program.o", "{} library.o -e start --gc-sections --icf=all "
           "--fix-cortex-a53-843419 --unresolved-symbols=ignore-all"),
    Sample("object", "debug.o", "{} -e start"),  # fails, so its DWARF is read for the message
    Sample("object", "debug.o", "-r {} program.o -z muldefs"),
    Sample("object", "compressed.o", "-pie {} library.so -e start --emit-relocs -z undefs"),
    Sample("object", "unusual.o", "{} library.o -e begin --icf=safe --gc-sections --cref "
           "--explain=* --why-live=*"),
    Sample("object", "unusual.o", "-shared {} library.o --version-script=versions.map "
           "--pack-dyn-relocs=relr -z force-bti -Map=map.json"),
    Sample("object", "unusual.o", "-r {} debug.o -x --compress-debug-sections=zstd"),
    Sample("shared", "library.so", "program.o {} -e start -z undefs"),
    Sample("shared", "library.so", "fixed.o --as-needed {} -e start -z undefs --explain=*"),
    Sample("archive", "gnu.a", "-shared program.o {}"),
    Sample("archive", "bsd.a", "-shared program.o {}"),
    Sample("archive", "thin.a", "-shared program.o --whole-archive {}"),
    Sample("bitcode-table", "full.bc", "-shared library.o --start-lib {} --end-lib"),
    Sample("bitcode", "full.bc", "-shared {} library.o"),
    Sample("bitcode", "thin.bc", "-shared {} library.o"),
    Sample("bitcode", "text.ll", "-shared {}"),
    Sample("eh-frame", "unwind.o", "-shared {} --eh-frame-hdr --gc-sections"),
    Sample("script", "layout.ld", "-T {} program.o library.o -z undefs -Map=/dev/null"),
    Sample("script", "inputs.ld", "-shared program.o {}"),
    Sample("version-script", "versions.map", "-shared program.o library.o --version-script={}"),
    Sample("response-file", "arguments.txt", "@{}"),
]
TARGETS = list(dict.fromkeys(sample.target for sample in SAMPLES))


def build_samples(folder: Path) -> Path:
    shutil.copytree(SOURCES, empty_folder(folder), dirs_exist_ok=True)
    program = "program.cpp -ffunction-sections -mbranch-protection=standard"
    compiler = [*CLANG, "-O1", "-fPIC", "-c", "-fdebug-compilation-dir=."]
    run_all([[*compiler, *line.split()] for line in [
        f"{program} -o program.o", f"{program} -g -o debug.o", f"{program} -g -gz -o compressed.o",
        f"{program} -g -flto -o full.bc", f"{program} -flto=thin -o thin.bc",
        f"{program} -fno-pic -fdirect-access-external-data -o fixed.o", "unusual.s -w",
        "library.c -o library.o", "library.c -S -emit-llvm -o text.ll",
        "program.cpp -fno-addrsig -fno-ident -o unwind.o"]], folder)
    for line in [f"{TARGET}-ld -shared library.o -soname library.so --version-script versions.map "
                 "-z max-page-size=16 -s -o library.so",
                 "cp library.o a-member-with-a-long-name.o",
                 "llvm-ar rc gnu.a a-member-with-a-long-name.o",
                 "llvm-ar rc --format=bsd bsd.a a-member-with-a-long-name.o",
                 "llvm-ar rcT thin.a a-member-with-a-long-name.o"]:
        run(line.split(), folder)
    return folder
