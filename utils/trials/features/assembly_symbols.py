"""Weak, strong and absolute definitions in module-level assembly, and its references to C."""

from random import Random

from .program import USED, File, Program


def add_competing_function(random: Random, file: File, is_weak: bool) -> None:
    value = random.randrange(999)
    if random.random() < 0.35:
        file.add(f"{'__attribute__((weak))' * is_weak} long competing(void) {{ return {value}; }}")
        return
    file.add_assembly(".pushsection .text", f"{'.weak' if is_weak else '.globl'} competing",
                      ".type competing, %function", f"competing: mov x0, #{value}", "ret",
                      ".popsection")


def add_absolute_symbol(random: Random, program: Program) -> None:
    owners = program.choose_files(random, 0.6)
    for file in owners:
        file.add_assembly(".weak absolute_value", f".set absolute_value, {random.randrange(999)}")
    # In a defining file the assembler may substitute its own value.
    readers = [file for file in program.files if file not in owners]
    if owners and readers:
        random.choice(readers).add_check(
            "assembly_symbols.absolute", "(long)absolute_pointer",
            "extern char absolute_value[]; char *volatile absolute_pointer = absolute_value;")


def add_references_to_c(random: Random, program: Program, file: File) -> None:
    """Assembly writes a static variable and calls a static function, named alike in each file."""
    function = f"enter_assembly_{file.index}"
    file.add(f"{USED} static long written_by_assembly = {random.randrange(99)};",
             f"{USED} static long called_by_assembly(void) {{",
             f"  return written_by_assembly * 16 + {file.index};", "}")
    file.add_assembly(".pushsection .text", f".globl {function}", f".type {function}, %function",
                      f"{function}: adrp x1, written_by_assembly",
                      f"mov x0, #{random.randrange(999)}",
                      "str x0, [x1, :lo12:written_by_assembly]", "b called_by_assembly",
                      ".popsection")
    program.add_call_check(random, "assembly_symbols.static_reference", function)
    file.add_check("assembly_symbols.static_variable", "written_by_assembly")


def add_to_program(random: Random, program: Program) -> None:
    owners = program.choose_files(random, 0.6)
    strong_owner = random.choice([None, None, *owners])
    for file in owners:
        add_competing_function(random, file, file is not strong_owner)
    for _ in owners:
        program.add_call_check(random, "assembly_symbols.competing", "competing")
    if program.output_kind == "static" and random.random() < 0.5:
        add_absolute_symbol(random, program)
    for file in program.choose_files(random, 0.4):
        add_references_to_c(random, program, file)
