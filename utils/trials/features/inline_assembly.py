"""Inline assembly that sets assembler state for the later functions of its file."""

from random import Random

from .program import NOINLINE, USED, File, Program, choose_inlining, quote_assembly

# What a function defines, and how a later function loads {value} by it.
DEFINITIONS_AND_USES = [
    ([".equ INLINE_CONSTANT, {value}"], ["mov %0, #INLINE_CONSTANT"]),
    (["inline_variable = {value}"], ["mov %0, #inline_variable"]),
    ([".macro load_inline register", r"mov \register, #{value}", ".endm"], ["load_inline %0"]),
    ([".set inline_flag, 1"],
     [".ifdef inline_flag", "mov %0, #{value}", ".else", "mov %0, #0", ".endif"]),
    ([".pushsection .data", ".balign 8", "inline_label: .xword {value}", ".popsection"],
     ["adrp %0, inline_label", "ldr %0, [%0, :lo12:inline_label]"]),
]


def add_reader(file: File, name: str, attributes: str, lines: list[str]) -> None:
    file.add(f"{attributes} long {name}(void) {{",
             f'  long value; __asm__ volatile({quote_assembly(*lines)} : "=r"(value));',
             "  return value;", "}")


def add_section_switch(random: Random, program: Program, file: File) -> None:
    returns = [".previous"] + [".text"] * ("-ffunction-sections" not in file.flags)
    name = f"switch_section_{file.index}"
    add_reader(file, name, choose_inlining(random),
               [".data", ".balign 8", f"1: .xword {random.randrange(999)}", random.choice(returns),
                "adrp %0, 1b", "ldr %0, [%0, :lo12:1b]"])
    program.add_call_check(random, "inline_assembly.section_switch", name)


def add_to_program(random: Random, program: Program) -> None:
    definition, use = random.choice(DEFINITIONS_AND_USES)
    for file in program.choose_files(random):
        if random.random() < 0.25:
            add_section_switch(random, program, file)
            continue
        value = random.randrange(1, 999)
        setter, reader = f"set_inline_state_{file.index}", f"read_inline_state_{file.index}"
        text = quote_assembly(*(line.format(value=value) for line in definition))
        # The compiler emits an external function once, even if nothing calls it.
        retention = random.choice(["called", "called", "used", "unreferenced"])
        file.add(f"{NOINLINE} {USED * (retention == 'used')} void {setter}(void) {{",
                 f"  __asm__ volatile({text});", "}")
        file.statements += [f"{setter}();"] * (retention == "called")
        add_reader(file, reader, choose_inlining(random),
                   [line.format(value=value) for line in use])
        program.add_call_check(random, f"inline_assembly.{retention}_setter", reader)
