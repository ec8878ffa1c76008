"""Trusted Firmware-A for QEMU's virt machine: the stages BL1, BL2 and BL31, then U-Boot."""

import shutil
from pathlib import Path

from ..host import TARGET, Failure
from ..sources import fetch_source_package
from .console import Exchange, run_console
from .project import Project
from .u_boot import PROMPT, REACH_PROMPT, UBoot

STAGES = ["bl1", "bl2", "bl31"]


class TrustedFirmware(Project):
    name = "tf-a"

    def list_linked_files(self) -> list[Path]:
        return [self.tree / f"qemu/debug/{stage}/{stage}.elf" for stage in STAGES]

    def list_images(self) -> list[Path]:
        return [self.tree / f"qemu/debug/{stage}.bin" for stage in STAGES]

    def build(self) -> None:
        # Its scripts make segments both writable and executable, for which GNU ld 2.40 warns.
        if self.uses_lto:
            # Debian's GCC asks for a build ID, which GNU ld would put before the reset vector.
            linking = ["ENABLE_LTO=1", f"LDFLAGS=-B{self.linker_directory} "
                       "-Wl,--no-warn-rwx-segments,--build-id=none"]
        else:
            linking = [f"LD={self.linker}", "LDFLAGS=--no-warn-rwx-segments"]
        self.run_make(fetch_source_package("arm-trusted-firmware"), f"BUILD_BASE={self.tree}",
                      f"CC={TARGET}-gcc", "PLAT=qemu", "DEBUG=1", "BUILD_STRING=tenon",
                      'BUILD_MESSAGE_TIMESTAMP="1970-01-01"', *linking, *STAGES)

    def boot(self) -> str:
        payload = UBoot(uses_lto=False).tenon_results / "u-boot.bin"
        if not payload.exists():
            raise Failure(f"{payload} does not exist: build the project u-boot first")
        shutil.copy(payload, self.tenon_results / "bl33.bin")
        # BL1 and BL2 read the later stages through semihosting. Powering off is a call to BL31.
        return run_console(
            ["-M", "virt,secure=on", "-bios", "bl1.bin",
             "-semihosting-config", "enable=on,target=native"], self.tenon_results,
            [Exchange("BL1: Booting BL2"), Exchange("BL1: Booting BL31"),
             Exchange("BL31: Preparing for EL3 exit to normal world"), *REACH_PROMPT,
             Exchange(PROMPT, "poweroff\n")], expects_exit=True)
