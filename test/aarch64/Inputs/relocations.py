"""Writes assembly that tries each relocation of the Arm ELF ABI at the ends of its range.

good.s has values that fit, expected.s the same code with the values as operands, so the assembler
is the oracle for each encoding. bad.s has values just outside, and bad.check the errors they get.
"""
from pathlib import Path

TEXT = 0x100000000
TLS_HEADER = 16


class Files:
    good = [".text", "start:"]
    expected = [".text"]
    bad = [".text", "start:"]
    errors = []


def operand(name, value):
    """The symbol and addend for which the relocation computes `value`."""
    if "PG_HI21" in name or "PREL" in name.replace("TPREL", "") or name in BRANCHES:
        return f"here + ({value})"
    if "DTPREL" in name:
        return f"variable + ({value})"
    if "TPREL" in name:
        return f"variable + ({value - TLS_HEADER})"
    return f"zero + ({value})"


def emit(lines, name, blank, value):
    label = f"place{len(lines)}"
    target = operand(name, value).replace("here", label)
    lines += [f".globl {label}", f"{label}: .reloc ., R_AARCH64_{name}, {target}", blank, ALIGN]


def relocation(name, form, low=None, high=None, step=1, blank=None):
    """`form` gives the code for a value, which is in [low, high) and a multiple of `step`."""
    blank = blank or form(0)
    if low is None:
        values = [0x123456789ABCDEF0, -0x123456789ABCDEF0, 0x7FFFFFFFFFFFF000 - step]
    else:
        values = [low, high - step, (high // 3) // step * step]
    for value in (value - value % step for value in values):
        emit(Files.good, name, blank, value)
        Files.expected += [form(value), ALIGN]
    failures = []
    if low is not None and name not in ("CALL26", "JUMP26"):  # those get thunks
        failures += [(low - step, "out of range"), (high, "out of range")]
    if step > 1 and "PG_HI21" not in name:
        failures.append((step // 2, "misaligned"))
    for value, cause in failures:
        emit(Files.bad, name, blank, value)
        Files.errors.append(f"CHECK: error: {{{{.*}}}}R_AARCH64_{name} {{{{.*}}}}{cause}")


def signed(name, form, bits, step=1):
    relocation(name, form, -(1 << bits - 1), 1 << bits - 1, step)


def part(value, group):
    return f"x3, #{value >> 16 * group & 0xffff}, lsl #{16 * group}"


def keeping_moves(prefix, groups):
    for n in groups:
        relocation(f"{prefix}_G{n}_NC", lambda x: f"movk {part(x, n)}")


def signed_moves(prefix, groups):
    for n in groups:
        def form(x):
            return f"movz {part(x, n)}" if x >= 0 else f"movn {part(~x, n)}"
        limits = (-(1 << 16 * n + 16), 1 << 16 * n + 16) if n < 3 else ()
        for blank in (form(0), form(-1)):
            relocation(f"{prefix}_G{n}", form, *limits, blank=blank)


def low_bits(pattern, suffixes):
    accesses = [("ADD", "add x3, x4, #{}", 1)] + [
        (f"LDST{8 << n}", f"ldr {register}3, [x4, #{{}}]", 1 << n)
        for n, register in enumerate("bhsdq")
    ]
    for kind, text, size in accesses:
        for suffix in suffixes:
            limits = () if suffix else (0, 4096)
            relocation(pattern.format(kind) + suffix, lambda x: text.format(x & 0xFFF), *limits,
                       step=size)


ALIGN = ".balign 4, 0"
BRANCHES = ("TSTBR14", "CONDBR19", "JUMP26", "CALL26", "PLT32")

for kind in ("ABS", "PREL"):
    relocation(f"{kind}64", ".xword {}".format)
    for bits, directive in ((32, ".word"), (16, ".hword")):
        # A relative value is signed; an absolute one may be either.
        high = 1 << bits if kind == "ABS" else 1 << bits - 1
        relocation(f"{kind}{bits}", (directive + " {}").format, -(1 << bits - 1), high)
signed("PLT32", ".word {}".format, 32)

for n in range(4):
    limits = (0, 1 << 16 * n + 16) if n < 3 else ()
    for opcode in ("movz", "movk"):
        relocation(f"MOVW_UABS_G{n}", lambda x: f"{opcode} {part(x, n)}", *limits)
keeping_moves("MOVW_UABS", range(3))
signed_moves("MOVW_SABS", range(3))
signed_moves("MOVW_PREL", range(4))
keeping_moves("MOVW_PREL", range(3))

signed("LD_PREL_LO19", "ldr x3, #{}".format, 21, 4)
signed("ADR_PREL_LO21", "adr x3, #{}".format, 21)
signed("ADR_PREL_PG_HI21", "adrp x3, #{}".format, 33, 4096)
relocation("ADR_PREL_PG_HI21_NC",
           lambda x: f"adrp x3, #{(x + (1 << 32)) % (1 << 33) - (1 << 32) & ~0xfff}", step=4096)
signed("TSTBR14", "tbz x3, #40, #{}".format, 16, 4)
signed("CONDBR19", "b.ne #{}".format, 21, 4)
signed("JUMP26", "b #{}".format, 28, 4)
signed("CALL26", "bl #{}".format, 28, 4)
low_bits("{}_ABS_LO12", ["_NC"])

for model, offset in (("TLSLE", "TPREL"), ("TLSLD", "DTPREL")):
    signed_moves(f"{model}_MOVW_{offset}", range(3))
    keeping_moves(f"{model}_MOVW_{offset}", range(2))
    relocation(f"{model}_ADD_{offset}_HI12", lambda x: f"add x3, x4, #{x >> 12}, lsl #12",
               0, 1 << 24)
    low_bits(f"{model}_{{}}_{offset}_LO12", ["", "_NC"])

VARIABLE = ['.section .tdata, "awT"', ".balign 16", ".globl variable", "variable: .xword 0"]
for name, lines in (("good.s", Files.good + VARIABLE), ("expected.s", Files.expected),
                    ("bad.s", Files.bad + VARIABLE), ("bad.check", Files.errors)):
    Path(name).write_text("\n".join(lines) + "\n")
