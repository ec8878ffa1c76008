"""A table in a named section, to which C, module-level and inline assembly all add entries.

The program reports the file of each entry, in order, and the sum of the entries. The order within
one file is the compiler's choice.
"""

from random import Random

from .program import NOINLINE, USED, File, Program, quote_assembly

READER = """\
extern const int __start_table[], __stop_table[];
static long sum_table(void) {
  const int *start = (const int *)get_opaque((long)__start_table);
  const int *stop = (const int *)get_opaque((long)__stop_table);
  long sum = 0;
  for (; start != stop; sum += *start++) report("named_sections.order", *start >> 8);
  return sum;
}"""


def add_entry(random: Random, file: File, name: str, is_writable: bool) -> None:
    value = file.index << 8 | random.randrange(256)
    kind = random.choice(["variable", "variable", "module", "labeled", "inline"])
    label = [f".globl {name}", f"{name}:"][random.randrange(2):] * (kind == "labeled")
    lines = [f'.pushsection table,"a{"w" * is_writable}"', ".balign 4", *label, f".word {value}",
             ".popsection"]
    if kind == "variable":
        file.add(f'{USED} __attribute__((section("table")))',
                 f"{random.choice(['static', ''])} {'const' * (not is_writable)} int {name} = "
                 f"{value};")
    elif kind == "inline":
        file.add(f"{USED} {NOINLINE} void {name}(void) {{ __asm__({quote_assembly(*lines)}); }}")
    else:
        file.add_assembly(*lines)


def add_functions(random: Random, program: Program) -> None:
    first, second = random.sample(program.files, 2)
    for file in first, second:
        file.add(f'__attribute__((section("code"))) long in_section_{file.index}(void) '
                 f"{{ return {file.index}; }}")
    names = [f"in_section_{file.index}" for file in (first, second)]
    random.choice(program.files).add_check(
        "named_sections.function_order", " < ".join(f"get_opaque((long){name})" for name in names),
        " ".join(f"long {name}(void);" for name in names))


def add_to_program(random: Random, program: Program) -> None:
    is_writable = random.random() < 0.5
    for file in program.files:
        for index in range(random.choice([1, 2] if file.index == 0 else [0, 1, 1, 2, 3])):
            add_entry(random, file, f"entry_{file.index}_{index}", is_writable)
    random.choice(program.files).add_check("named_sections.sum", "sum_table()", READER)
    if random.random() < 0.4:
        add_functions(random, program)
