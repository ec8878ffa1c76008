"""Calls of memcpy and memset that the code generator emits, in files that define their own.

Each definition reports its file. The size is opaque, so every operation becomes one call.
"""

from random import Random

from .program import USED, Program, choose_inlining

PARAMETERS_AND_BYTES = {"memcpy": ("const void *source", "((const char *)source)[size]"),
                        "memset": ("int byte", "byte")}
OPERATION_SIZE = 251  # which no other feature copies or fills


def add_to_program(random: Random, program: Program) -> None:
    function = random.choice(list(PARAMETERS_AND_BYTES))
    parameter, byte = PARAMETERS_AND_BYTES[function]
    # The runtime's definition would preempt a shared library's.
    global_owner = random.choice([None, *program.files * (program.output_kind != "shared")])
    for file in program.files:
        if file is global_owner or random.random() < 0.5:
            file.add(f"{'' if file is global_owner else f'{USED} static'}",
                     f"void *{function}(void *destination, {parameter}, unsigned long size) {{",
                     f"  if (size == {OPERATION_SIZE})",
                     f'    report("generated_calls.callee", {file.index});',
                     f"  while (size--) ((volatile char *)destination)[size] = {byte};",
                     "  return destination;", "}")
        name = f"call_builtin_{file.index}"
        file.add("static char builtin_buffer[512];",
                 f"{choose_inlining(random)} long {name}(void) {{",
                 "  char *buffer = (char *)get_opaque((long)builtin_buffer);",
                 f"  __builtin_{function}(buffer, {'buffer + 256' if function == 'memcpy' else 7},",
                 f"                       get_opaque({OPERATION_SIZE}));",
                 "  return *(char *)get_opaque((long)buffer);", "}")
        program.add_call_check(random, "generated_calls.result", name)
