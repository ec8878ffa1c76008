"""The musl C library, which is also its own dynamic loader, and a program on it."""

from pathlib import Path

from ..host import DATA, TARGET, Failure, run
from ..linkers import GNU_LD
from ..sources import fetch_source_package
from .project import Project

EXPECTED_OUTPUT = "passed 42 10.5\n"


class Musl(Project):
    name = "musl"
    supports_lto = False

    def list_programs(self) -> dict[str, list[str]]:
        """Returns each program's link options, which end with its start file."""
        return {"static": ["-static", "lib/crt1.o"],
                "static-pie": ["-static-pie", "lib/rcrt1.o"],
                "dynamic": ["-pie", "-Wl,--dynamic-linker=./libc.so", "lib/Scrt1.o"],
                "scripted": ["-static", "-Wl,-T,gnu.ld", "lib/crt1.o"]}

    def list_linked_files(self) -> list[Path]:
        return [self.tree / name for name in ["lib/libc.so", *self.list_programs()]]

    def list_compared_files(self) -> list[Path]:
        return [self.tree / "scripted"]

    def is_boot_image(self, file: Path) -> bool:
        return False

    def build(self) -> None:
        source_directory = fetch_source_package("musl")
        compiler = [f"{TARGET}-gcc", f"-B{self.linker_directory}"]
        if not (self.tree / "config.mak").exists():
            run([source_directory / "configure", f"--target={TARGET}", f"CC={' '.join(compiler)}",
                 "--prefix=/", "--disable-wrapper"], cwd=self.tree)
        self.run_make(self.tree, "all")
        if not (self.tree / "root").exists():
            self.run_make(self.tree, "DESTDIR=root", "install-headers")
        # The two linkers' built-in scripts differ, so the compared program gets GNU ld's.
        script = run([GNU_LD, "--verbose"]).split("=" * 50)[1]
        (self.tree / "gnu.ld").write_text(script)
        run([*compiler, "-O2", "-nostdinc", "-Iroot/include", "-c", DATA / "musl.c"], cwd=self.tree)
        for name, options in self.list_programs().items():
            run([*compiler, "-nostdlib", "-Wl,--gc-sections,--build-id=none,-z,relro", *options,
                 "lib/crti.o", "musl.o", "-Llib", "-lc", "-lgcc", "lib/crtn.o", "-o", name],
                cwd=self.tree)

    def boot(self) -> str:
        log = ""
        for name in self.list_programs():
            output = run(["qemu-aarch64", f"./{name}"], cwd=self.tenon_results, timeout=60)
            if output != EXPECTED_OUTPUT:
                raise Failure(f"the {name} program printed {output!r}, not {EXPECTED_OUTPUT!r}")
            log += f"{name}: {output}"
        return log
