"""U-Boot for QEMU's virt machine, with the EFI applications that its self-test embeds."""

import re
from pathlib import Path

from ..host import TARGET, install, run, say
from ..sources import fetch_source_package
from .console import Exchange, run_console
from .project import Project

PROMPT = "=> "
REACH_PROMPT = [Exchange("Hit any key to stop autoboot", "\n"), Exchange(PROMPT, "version\n"),
                Exchange("tenon-")]


def run_efi_test(name: str) -> list[Exchange]:
    return [Exchange(PROMPT, f"setenv efi_selftest {name}; bootefi selftest\n"),
            Exchange(f"Executing '{name}' succeeded"), Exchange("Summary: 0 failures")]


class UBoot(Project):
    name = "u-boot"

    def list_linked_files(self) -> list[Path]:
        return [self.tree / "u-boot", *sorted(self.tree.glob("lib/efi_*/*_efi.so"))]

    def list_images(self) -> list[Path]:
        return [self.tree / "u-boot.bin"]

    def is_boot_image(self, file: Path) -> bool:
        return file.name == "u-boot"

    def build(self) -> None:
        install("flex", "bison", "bc", "libssl-dev", "libgnutls28-dev", "uuid-dev")
        source_directory = fetch_source_package("u-boot")
        # With LTO the compiler driver links, and finds the linker through -B.
        arguments = [f"O={self.tree}", f"LD={self.linker}",
                     f"CC={TARGET}-gcc -B{self.linker_directory}"]
        if not (self.tree / ".config").exists():
            self.run_make(source_directory, *arguments, "qemu_arm64_defconfig")
        run([source_directory / "scripts/config", "--enable" if self.uses_lto else "--disable",
             "LTO"], cwd=self.tree)
        self.run_make(source_directory, *arguments, "V=1", "u-boot.bin")

    def rebuild(self) -> None:
        # make does not remake a missing intermediate file while its product is up to date.
        for application in self.tree.glob("lib/efi_*/*.efi"):
            application.unlink()
        super().rebuild()

    def relink(self) -> None:
        """Repeats the commands in the log: make would compile in the other linker's version."""
        say(f"relinking {self} with {self.linker.resolve().name}")
        log = self.log.read_text()
        for file in self.list_linked_files():
            output = re.escape(str(file.relative_to(self.tree)))
            command = re.findall(rf"^.* -o {output}(?: .*)?$", log, re.M)[-1]
            file.unlink()
            # Kbuild probes for this option. GNU ld rejects it, and acts so by default.
            run(["sh", "-ec", re.sub(r"\S*--apply-dynamic-relocs", "", command)], cwd=self.tree)

    def boot(self) -> str:
        # SetVirtualAddressMap applies the relocations in .efi_runtime_rel.
        return run_console(["-M", "virt", "-bios", "u-boot.bin"], self.tenon_results,
                           [*REACH_PROMPT, *run_efi_test("start image return"),
                            *run_efi_test("virtual address map")])
