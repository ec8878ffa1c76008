"""Code generation flags that differ from file to file.

Each file has a probe function. The runtime reads its instructions, and reports those that show a
stack guard, branch protection, a code model or an architecture extension.
"""

from random import Random

from .program import NOINLINE, Program

# The driver accepts only sp_el0, which user code cannot read.
SYSTEM_REGISTER_GUARD = ("-mstack-protector-guard=sysreg -mstack-protector-guard-reg=sp_el0 "
                         "-mstack-protector-guard-offset=8 "
                         "-Xclang -mstack-protector-guard-reg=tpidr_el0")
ALTERNATIVES = [
    ["", "-fstack-protector-all", f"-fstack-protector-all {SYSTEM_REGISTER_GUARD}"],
    ["-fstack-protector-strong", f"-fstack-protector-strong {SYSTEM_REGISTER_GUARD}"],
    ["", "-march=armv8.1-a", "-march=armv8.5-a", "-mcpu=neoverse-n1"],
    ["", *(f"-mbranch-protection={kind}" for kind in ["bti", "standard", "pac-ret+b-key"])],
    ["", "-fshort-wchar", "-fshort-enums"],
    ["", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables -fno-unwind-tables"],
]
CODE_MODELS = ["", "-mcmodel=tiny", "-mcmodel=large"]

# Unlike Clang's functions, this has no "target-features" attribute.
IR_PROBE = """\
target triple = "aarch64-unknown-linux-gnu"
define void @probe_ir(ptr %counter) noinline {
  atomicrmw volatile add ptr %counter, i32 1 seq_cst
  ret void
}
"""


def add_to_program(random: Random, program: Program) -> None:
    # -mcmodel=large is only for position-dependent code.
    groups = ALTERNATIVES + [CODE_MODELS] * (program.output_kind == "static")
    if random.random() < 0.25:
        program.add_extra_file(random, "ll").add(IR_PROBE)
        program.files[0].add("void probe_ir(int *);")
        program.files[0].statements.append("report_instructions(probe_ir);")
    for alternatives in random.sample(groups, random.choice([1, 1, 2, 3])):
        for file in program.files:
            file.flags += random.choice(alternatives).split()
    for file in program.files:
        if random.random() < 0.3:
            file.add_assembly(f"flags_marker_{file.index}: ret")
        # The machine outliner would move instructions out of the probe.
        attributes = NOINLINE + " __attribute__((optnone))" * ("-Oz" in file.flags)
        file.add(f"static int probe_counter_{file.index};",
                 f"{attributes} void probe_{file.index}(void) {{",
                 "  char buffer[32];",
                 f"  int *counter = (int *)get_opaque((long)&probe_counter_{file.index});",
                 "  __atomic_fetch_add(counter, get_opaque((long)buffer), __ATOMIC_SEQ_CST);",
                 "}")
        file.statements += [f"probe_{file.index}();", f"report_instructions(probe_{file.index});"]
