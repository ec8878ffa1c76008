"""One definition has one address in every function, and two definitions have two addresses."""

from random import Random

from .program import NOINLINE, File, Program, choose_inlining

# Each defines {name} as a pointer constant. A string that contains a null is not mergeable.
DEFINITIONS = [
    'static const char *const {name} = "text {value}";',
    'static const char *const {name} = "long text {value}" + 5;',
    r'static const char *const {name} = "text\0after a null {value}";',
    'static const char {name}[] = "array {value}";',
    'static const char *const {name} = (const char *)u"wide {value}";',
    "static const char *const {name} = (const char *)(const long[]){{{value}, 2}};",
    "static const char *const {name} = (const char *)(const long[]){{{value}, 2, 3, 4, 5}};",
    "static long {name}_code(void) {{ return {value}; }}\n"
    "static const char *const {name} = (const char *){name}_code;",
]
# Each returns {name} if `code` is 2.
GETTERS = [
    "return {name};",
    'switch (code) {{ case 0: return "zero"; case 1: return "one"; case 2: return {name};\n'
    '  case 3: return "three"; case 4: return "four"; }} return 0;',
    'static const char *const table[] = {{"zero", "one", {name}, "three"}}; return table[code];',
    'const char *table[] = {{"zero", "one", {name}, "three", "four"}}; return table[code];',
    'return code == 2 ? {name} : "other";',
]


def add_constant(random: Random, program: Program, file: File, name: str) -> None:
    file.add(random.choice(DEFINITIONS).format(name=name, value=random.randrange(3)))
    calls, declarations = [], []
    for index in range(random.choice([2, 3])):
        signature = f"const char *get_{name}_{index}(int code)"
        file.add(f"{choose_inlining(random)} {signature} {{",
                 f"  {random.choice(GETTERS).format(name=name)}", "}")
        declarations.append(f"{signature};")
        calls.append(f"get_opaque((long)get_{name}_{index}(get_opaque(2)))")
    file.add(f"{NOINLINE} int is_{name}(long address) {{ return address == (long){name}; }}")
    for call in calls:
        random.choice(program.files).add_check(
            "address_identity.same", f"is_{name}({call})",
            " ".join([*declarations, f"int is_{name}(long);"]))


def add_distinct_definitions(random: Random, program: Program) -> None:
    definition = random.choice(["const long identical[2] = {1, 2};",
                                'const char identical[] = "a";',
                                "long identical(void) { return 5; }"])
    for file in program.files[:2]:
        file.add(f"static {definition}", f"{choose_inlining(random)} long "
                 f"get_identical_{file.index}(void) {{ return (long)identical; }}")
    random.choice(program.files).add_check(
        "address_identity.distinct",
        "get_opaque(get_identical_0()) != get_opaque(get_identical_1())",
        "long get_identical_0(void), get_identical_1(void);")


def add_to_program(random: Random, program: Program) -> None:
    for index in range(random.choice([1, 2])):
        add_constant(random, program, random.choice(program.files), f"constant_{index}")
    if random.random() < 0.4:
        add_distinct_definitions(random, program)
