"""Module-level assembly that uses the same names in every file, and leaves its state changed."""

from random import Random

from .program import Program, choose_inlining, quote_assembly

# Each computes {value} in x0, by a name that means something else in the other files.
BODIES = [
    [".equ STATE_CONSTANT, {value}", "mov x0, #STATE_CONSTANT"],
    [".set state_variable, 1", ".set state_variable, state_variable + {value} - 1",
     "mov x0, #state_variable"],
    [".ifndef state_guard", ".set state_guard, {value}", ".endif", "mov x0, #state_guard"],
    [".macro load_state register", r"mov \register, #{value}", ".endm", "load_state x0"],
    ["state_register .req x{register}", "mov state_register, #{value}", "mov x0, x{register}"],
    ["b state_label", "brk #0", "state_label: mov x0, #{value}"],
    ["b .Lstate_label", "brk #0", ".Lstate_label: mov x0, #{value}"],
    ["mov x1, #{value}", "fmov d0, x1", "fmov x0, d0"],
    ["ldr x0, =0x1234567800 + {value}", "and x0, x0, #255"],
    ['.pushsection state_data,"{flags}"', ".balign 8", "1: .xword {value}", ".popsection",
     "adrp x0, 1b", "ldr x0, [x0, :lo12:1b]"],
]
EPILOGUES: list[list[str]] = [
    [], [], ['.asciz "v1"'], [".arch armv8-a+nofp"], [".arch_extension nofp"], [".data"],
    [".data", ".byte 1"], ['.section .rodata.state,"a"', ".byte 1"], [".end"],
    [".cpu cortex-a53+nofp"], [".subsection 1"], [".altmacro"],
]
# Names that inline assembly in the same file can use after a body.
USES = {"STATE_CONSTANT": "mov %0, #STATE_CONSTANT", "state_guard": "mov %0, #state_guard",
        "state_variable": "mov %0, #state_variable", "load_state": "load_state %0"}


def add_to_program(random: Random, program: Program) -> None:
    bodies = random.sample(BODIES, random.choice([1, 2]))
    for file in program.choose_files(random, 0.85):
        function = f"get_state_{file.index}"
        body = "\n".join(random.choice(bodies)).format(
            value=random.randrange(1, 200), register=random.randint(1, 7),
            flags=random.choice(["a", "aw"]))
        file.add_assembly(f".globl {function}", f".type {function}, %function", f"{function}:",
                          body, "ret")
        # Last in the file, since `.end` or a change of section would affect the other features.
        file.final_assembly = random.choice(EPILOGUES)
        program.add_call_check(random, "assembler_state.module", function)
        for name, instruction in USES.items():
            if name in body and random.random() < 0.6:
                file.add(f"{choose_inlining(random)} long use_state_{file.index}(void) {{",
                         f'  long value; __asm__({quote_assembly(instruction)} : "=r"(value));',
                         "  return value;", "}")
                program.add_call_check(random, "assembler_state.inline", f"use_state_{file.index}")
