"""A lit format for showing that a report is the same from native objects and from bitcode.

A test that uses %compile runs three times, with it making native objects, full bitcode and thin
bitcode. %kind is then NATIVE or BITCODE, for use as a FileCheck prefix.
"""
from pathlib import Path

import lit.formats
import lit.TestRunner

COMPILE = "clang --target=aarch64-linux-gnu -O2 -fno-pic -fno-asynchronous-unwind-tables -c"
KINDS = {"-fno-lto": "NATIVE", "-flto=full": "BITCODE", "-flto=thin": "BITCODE"}


class EachInputKind(lit.formats.ShTest):
    def execute(self, test, lit_config):
        is_varied = b"%compile" in Path(test.getSourcePath()).read_bytes()
        for option, kind in KINDS.items():
            substitutions = [("%compile", f"{COMPILE} {option}"), ("%kind", kind)]
            result = lit.TestRunner.executeShTest(test, lit_config, True, substitutions)
            if result.code != lit.Test.PASS or not is_varied:
                break
        return result
