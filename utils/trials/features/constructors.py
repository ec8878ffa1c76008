"""Constructors and destructors of several priorities whose results depend on their order.

Most could be evaluated at link time. None accesses a shared variable of its own file, because the
compiler would then evaluate it without regard to the other files.
"""

from random import Random

from .program import USED, File, Program

PRIORITIES = [101, 200, 200, 300, 65535, 65535, 65535]


def choose_body(random: Random, file: File, name: str, variables: list[str]) -> str:
    variable, value = random.choice(variables), random.randrange(1, 99)
    kind = random.choice(["update", "update", "store", "copy", "copy", "report"])
    if kind == "copy":
        file.add_check("constructors.copy", f"{name}_copy", f"long {name}_copy;")
        return f"{name}_copy = {variable};"
    return {"update": f"{variable} = {variable} * 3 + {value};", "store": f"{variable} = {value};",
            "report": f'report("constructors.order", {variable} * 256 + {value});'}[kind]


def add_constructors(random: Random, file: File, variables: list[str], uses_section: bool) -> None:
    for index in range(random.choice([1, 1, 2, 3])):
        name, priority = f"construct_{file.index}_{index}", random.choice(PRIORITIES)
        body = choose_body(random, file, name, variables)
        if uses_section:
            section = ".init_array" + f".{priority}" * (priority != 65535)
            file.add(f"static void {name}(void) {{ {body} }}",
                     f'{USED} __attribute__((section("{section}")))',
                     f"static void (*{name}_entry)(void) = {name};")
        else:
            file.add(f"__attribute__((constructor({priority})))",
                     f"{random.choice(['static', ''])} void {name}(void) {{ {body} }}")
    if random.random() < 0.3:
        file.add(f"__attribute__((destructor({random.choice(PRIORITIES)})))",
                 "static void destruct(void) {",
                 f'  report("constructors.destructor", {file.index});', "}")


def add_overridden_constructor(random: Random, program: Program, weak: File) -> None:
    """The entry belongs to the file of the weak definition, but calls the strong one."""
    weak.add(f"__attribute__((weak, constructor({random.choice(PRIORITIES)})))",
             'void overridden(void) { report("constructors.overridden", 0); }')
    strong = random.choice([file for file in program.files if file is not weak])
    strong.add('void overridden(void) { report("constructors.overridden", 1); }')


def add_to_program(random: Random, program: Program) -> None:
    owners = {f"constructed_{index}": random.choice(program.files) for index in range(2)}
    for variable, owner in owners.items():
        owner.add_check("constructors.result", variable, f"unsigned long {variable} = 1;")
    weak_owner = random.choice(program.files) if random.random() < 0.3 else None
    for file in program.files:
        variables = [variable for variable, owner in owners.items() if owner is not file]
        # The order of the attribute's entries and a section's within one file is unspecified.
        uses_section = file is not weak_owner and random.random() < 0.2
        if variables:
            file.add(f"extern unsigned long {', '.join(variables)};")
            add_constructors(random, file, variables, uses_section)
    if weak_owner:
        add_overridden_constructor(random, program, weak_owner)
