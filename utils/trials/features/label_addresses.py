"""Computed gotos in small functions that other files call. A label's address is valid only in the
one copy of its function."""

from random import Random

from .program import Program, choose_inlining

JUMPS = [
    "static void *const table[] = {&&first, &&second}; goto *table[index];",
    "static void *table[] = {&&first, &&second}; goto *table[index];",
    "static const int offsets[] = {0, &&second - &&first}; goto *(&&first + offsets[index]);",
    "goto *(void *)get_opaque((long)(index ? &&second : &&first));",
]


def add_to_program(random: Random, program: Program) -> None:
    for file in program.choose_files(random):
        signature = f"long jump_{file.index}(int index)"
        file.add(f"{choose_inlining(random)} {signature} {{", f"  {random.choice(JUMPS)}",
                 f"first: return {random.randrange(99)};",
                 f"second: return get_opaque({random.randrange(100, 199)});", "}")
        for index in random.sample(["0", "1", "get_opaque(0)", "get_opaque(1)"], 2):
            random.choice(program.files).add_check(
                "label_addresses.result", f"jump_{file.index}({index})", f"{signature};")
