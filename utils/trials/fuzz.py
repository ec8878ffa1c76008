"""Builds Tenon with libFuzzer (see fuzzer.c) and runs it on each kind of input in turn."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from workloads.host import CHECKOUT, attempt, install, run_long

from .samples import SAMPLES, build_samples

# The files inside the tests make good seeds.
SEED_NAMES = {"script": r"\S+\.ld", "version-script": r"\S+\.(?:map|ver)|versions",
              "response-file": "accepted|refused"}


def copy_test_inputs(name_pattern: str, corpus: Path) -> None:
    for test in (CHECKOUT / "test").glob("*/*.test"):
        for name, text in re.findall(rf"^#--- ({name_pattern})\n(.*?)(?=^#--- |\Z)",
                                     test.read_text(), re.M | re.S):
            (corpus / f"{test.stem}-{Path(name).name}").write_text(text)


def processor_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run_targets(targets: Sequence[str], seconds: int, work: Path) -> bool:
    install("@build", "@test", "libclang-rt-22-dev")
    samples = build_samples(work / "samples")
    build = work / "build"
    run_long("Configuring", ["cmake", "-S", CHECKOUT, "-B", build, "-G", "Ninja",
                             "-DCMAKE_C_COMPILER=clang-22", "-DCMAKE_CXX_COMPILER=clang++-22",
                             "-DTENON_SANITIZE=fuzzer-no-link,address,undefined"], work / "log")
    run_long("Building", ["cmake", "--build", build, "--target", "ld.tenon"], work / "log")

    failed = 0
    for target in targets:
        chosen = [sample for sample in SAMPLES if sample.target == target]
        corpus, findings = work / "corpus" / target, work / "findings" / target
        corpus.mkdir(parents=True, exist_ok=True)
        findings.mkdir(parents=True, exist_ok=True)
        for sample in chosen:
            shutil.copy(samples / sample.file, corpus)
        if target in SEED_NAMES:
            copy_test_inputs(SEED_NAMES[target], corpus)
        lines = dict.fromkeys(" ".join(sample.command("input")) for sample in chosen)
        start = processor_seconds()
        result = attempt([build / "bin/ld.tenon", corpus, f"-max_total_time={seconds}",
                          f"-artifact_prefix={findings}/", "-print_final_stats=1"],
                         samples, {"TENON_FUZZ_LINKS": ";".join(lines)})
        (findings / "log").write_text(result.stderr)
        runs = "".join(re.findall(r"executed_units: (\d+)", result.stderr))
        outcome = f"a finding, see {findings}" if result.returncode else "no finding"
        print(f"{target}: {runs} inputs in {processor_seconds() - start:.0f} s of processor time, "
              f"{outcome}", flush=True)
        failed += result.returncode != 0
    print(f"{len(targets) - failed} passed, {failed} failed")
    return not failed
