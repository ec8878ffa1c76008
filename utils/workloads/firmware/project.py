"""What the firmware builds share: one tree of objects, which each linker links in turn."""

import shutil
from abc import ABC, abstractmethod
from pathlib import Path

from ..host import CACHE, CORES, TARGET, empty_folder, locked, run_long
from ..linkers import GNU_LD, linker_folder


class Project(ABC):
    name: str
    supports_lto = True

    def __init__(self, uses_lto: bool) -> None:
        self.uses_lto = uses_lto
        self.directory = CACHE / "firmware" / str(self)
        self.tree = self.directory / "build"
        self.log = self.directory / "build.log"
        # The path is the same for both linkers, so that make sees no changed command line.
        self.linker_directory = self.directory / "linker"
        self.linker = self.linker_directory / f"{TARGET}-ld"
        self.tenon_results = self.directory / "tenon"
        self.gnu_results = self.directory / "gnu"

    def __str__(self) -> str:
        return f"{self.name}-lto" if self.uses_lto else self.name

    @abstractmethod
    def list_linked_files(self) -> list[Path]:
        """Returns the ELF files in `tree` that the linker wrote."""

    @abstractmethod
    def build(self) -> None:
        """Runs the project's own build in `tree`, with `linker`."""

    @abstractmethod
    def boot(self) -> str:
        """Runs the files in `tenon_results`, checks what they print, and returns it."""

    def list_images(self) -> list[Path]:
        """Returns the other files in `tree` that `boot` needs."""
        return []

    def list_compared_files(self) -> list[Path]:
        """Returns the linked files for which both linkers had the same script."""
        return self.list_linked_files()

    def is_boot_image(self, file: Path) -> bool:
        """Whether the linked `file` has no GOT entry or dynamic symbol whose order could differ."""
        return True

    def relink(self) -> None:
        """Writes the linked files again, from the inputs that the last `build` used."""
        self.rebuild()

    def rebuild(self) -> None:
        for file in self.list_linked_files():
            file.unlink(missing_ok=True)
        self.build()

    def run_make(self, source_directory: Path, *arguments: str) -> None:
        run_long(f"building {self} with {self.linker.resolve().name}",
                 ["make", "-C", source_directory, f"-j{CORES}", f"CROSS_COMPILE={TARGET}-",
                  *arguments], self.log, env={"SOURCE_DATE_EPOCH": "0"})

    def link_with_both(self, tenon: Path) -> None:
        """Fills `tenon_results` and `gnu_results`."""
        with locked(self.directory):
            self.tree.mkdir(parents=True, exist_ok=True)
            self.log.unlink(missing_ok=True)
            linker_folder(self.linker_directory, tenon)
            self.rebuild()
            copy_files(self.list_linked_files() + self.list_images(), self.tenon_results)
            linker_folder(self.linker_directory, GNU_LD)
            self.relink()
            copy_files(self.list_linked_files(), self.gnu_results)


def copy_files(files: list[Path], output_directory: Path) -> None:
    empty_folder(output_directory)
    for file in files:
        shutil.copy(file, output_directory)
