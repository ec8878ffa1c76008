"""A random call graph over variables, which tests what the link infers about both.

A variable may be never written, never read, or written only through a pointer or an escaped
address. A function may be pure, always get one argument, or be replaced by a strong definition.
"""

from random import Random

from .program import Program, choose_inlining


def add_variable(random: Random, program: Program, name: str) -> list[str]:
    """Returns the lvalues by which any file can access the variable."""
    owner = random.choice(program.files)
    owner.add(f"unsigned long {name} = {random.choice([0, random.randrange(99)])};")
    declaration, lvalues = f"extern unsigned long {name};", [name]
    kind = random.choice(["direct", "direct", "pointer", "escaped", "weak"])
    if kind == "pointer":
        owner.add(f"unsigned long *{name}_pointer = &{name};")
        declaration += f" extern unsigned long *{name}_pointer;"
        lvalues.append(f"*{name}_pointer")
    elif kind == "escaped":
        lvalues.append(f"*(unsigned long *)get_opaque((long)&{name})")
    elif kind == "weak":
        other = random.choice([file for file in program.files if file is not owner])
        other.add(f"__attribute__((weak)) unsigned long {name} = 1234;")
    for file in program.files:
        file.add(declaration)
    return lvalues


def choose_statement(random: Random, lvalues: list[str], callees: list[str]) -> str:
    lvalue, constant = random.choice(lvalues), random.randrange(1, 9)
    statements = [f"value += {lvalue};", f"value ^= {lvalue} >> 1;", f"{lvalue} = value;",
                  f"if (value & {constant}) {lvalue} = {constant};",
                  f"value = value * 5 + {constant};"]
    if callees:
        call = f"{random.choice(callees)}({random.choice(['value', '3', '3'])})"
        statements += [f"value += {call};", f"{call};", f"if (value & 1) value ^= {call};",
                       f"for (int i = value & 3; i; i--) {{ value += {call}; {lvalue} += i; }}"]
    return random.choice(statements)


def add_function(random: Random, program: Program, name: str, body: list[str]) -> None:
    owner = random.choice(program.files)
    signature = f"unsigned long {name}(unsigned long value)"
    kind = random.choice(["plain", "plain", "plain", "alias", "overriding", "indirect"])
    for file in program.files:
        file.add(f"{signature};")
    head = signature
    if kind in ["alias", "indirect"]:
        head = f"static unsigned long {name}_body(unsigned long value)"
    owner.add(f"{choose_inlining(random)} {head} {{",
              *(f"  {statement}" for statement in body), "  return value;", "}")
    if kind == "alias":
        owner.add(f'{signature} __attribute__((alias("{name}_body")));')
    elif kind == "indirect":
        owner.add(f"unsigned long (*{name}_pointer)(unsigned long) = {name}_body;",
                  f"{signature} {{ return {name}_pointer(value); }}")
    elif kind == "overriding":
        other = random.choice([file for file in program.files if file is not owner])
        other.add(f"__attribute__((weak)) {signature} {{ return 0; }}")


def add_to_program(random: Random, program: Program) -> None:
    lvalues = [lvalue for index in range(random.randint(2, 5))
               for lvalue in add_variable(random, program, f"variable_{index}")]
    functions: list[str] = []
    for index in range(random.randint(3, 6)):
        body = [choose_statement(random, lvalues, functions) for _ in range(random.randint(1, 3))]
        add_function(random, program, f"function_{index}", body)
        functions.append(f"function_{index}")
    for _ in range(random.randint(2, 4)):
        file = random.choice(program.files)
        argument = random.choice(["3", f"get_opaque({random.randrange(99)})"])
        file.add_check("interprocedural.call", f"{random.choice(functions[-3:])}({argument})")
        file.add_check("interprocedural.variable", random.choice(lvalues))
