"""Files that use the same names for different variables and types, as gdb shows them.

Each function calls stop_in_debugger(), and gdb prints the names in that function's scope. The
address of every variable escapes, so the optimizer keeps it in memory.
"""

from random import Random

from .program import NOINLINE, File, Program

DWARF_FLAGS = [["-g"], ["-g"], ["-gdwarf-4"], ["-gdwarf-4", "-gdwarf-5"],
               ["-g", "-g", "-gdwarf-3"]]
# `struct device` has the same members, size and source location in every file. The first
# alternative of each part is the common one.
TYPE_PARTS = {
    "enumerators": ["IDLE, BUSY", "STOPPED, FAILED", "BUSY, IDLE"],
    "nested": ["int rate, parity;", "float heat; int sector;", "int parity, rate;",
               "unsigned rate, parity;"],
    "pointee": ["long count;", "double weight;", "long total;", "struct device *owner;"],
    "scalar": ["int", "unsigned", "float"],
    "bits": ["unsigned low : 3, high : 5;", "unsigned low : 5, high : 3;"],
}
TYPES = """\
#line 1 "types.h"
enum state {{ {enumerators} }};
struct registers {{ {nested} }};
struct extension {{ {pointee} }};
typedef {scalar} scalar;
struct flags {{ {bits} }};
struct device {{ enum state state; struct registers registers; struct extension *extension;
                scalar level; struct flags flags; }};
#line 1000 "f{index}.c"
static struct extension extension;
static struct device device = {{1, {{{value}, 2}}, &extension, 3, {{1, 2}}}};
static long file_variable = {value};"""
C_QUERIES = ["output file_variable", "output device", "ptype *device.extension", "output local",
             "ptype scalar", "ptype struct flags", "output (enum state)0", "info source",
             "output function_variable"]
CXX_DEFINITIONS = """\
namespace first {{ long visible = {value}; }}
namespace second {{ long imported = {value} + 1; }}
namespace third {{ long aliased = {value} + 2; }}
using namespace first;
using second::imported;
namespace alias = third;
namespace {{ struct Hidden {{ long member = {value} + 3; }} hidden; }}
struct Widget {{ virtual long get_size(); long size = {value} + 4; static long count; }};
long Widget::get_size() {{ return size; }}
long Widget::count = {value} + 5;
"""
CXX_VARIABLES = ["visible", "imported", "alias::aliased", "hidden", "Widget::count"]


def add_function(random: Random, caller: File, file: File, name: str, locals_text: str,
                 variables: list[str], queries: list[str]) -> None:
    linkage = 'extern "C"' * (file.extension == "cc")
    inlining = random.choice(["", NOINLINE, NOINLINE])
    # In an inlined frame gdb looks up file-scope names in the caller's compile unit; see
    # docs/lto.md. Only the local variables are comparable there.
    if not inlining:
        queries = [query for query in queries if " local" in query]
    file.add(f"{linkage} {inlining} void {name}(void) {{", f"  {locals_text}",
             *(f"  get_opaque((long)&{variable});" for variable in variables),
             "  stop_in_debugger();", "  get_opaque((long)&local);", "}")
    caller.add(f"void {name}(void);")
    caller.statements.append(f"{name}();")
    caller.breakpoints.append(["c++" if file.extension == "cc" else "c", *queries])


def add_cxx_file(random: Random, program: Program) -> None:
    file = program.add_extra_file(random, "cc")
    file.flags += ["-fno-rtti", "-fno-exceptions"]
    file.add(CXX_DEFINITIONS.format(value=random.randrange(99)))
    queries = [f"output {name}" for name in [*CXX_VARIABLES, "local.size"]] + ["ptype local"]
    for index in range(2):
        add_function(random, random.choice(program.files), file, f"stop_in_cxx_{index}",
                     "Widget local;", [*CXX_VARIABLES, "local"], queries)


def add_qualified_query(random: Random, program: Program) -> None:
    """Names the scope by a function. For 'f1.c'::name, gdb uses the first compile unit whose line
    table lists f1.c, which may be any that inlined a function of that file."""
    file, caller = random.choice(program.files), random.choice(program.files)
    file.add(f"{NOINLINE} long get_file_variable(void) {{ return get_opaque(file_variable); }}")
    caller.add_check("debug_information.value", "get_file_variable()",
                     "long get_file_variable(void);")
    caller.statements.append("stop_in_debugger();")
    caller.breakpoints.append(["c", "output get_file_variable::file_variable"])


def add_to_program(random: Random, program: Program) -> None:
    dwarf_flags = random.choice(DWARF_FLAGS)
    varying_parts = random.sample(list(TYPE_PARTS), random.choice([0, 1, 1, 2]))
    for file in program.files:
        file.flags.append(random.choice(dwarf_flags))
        parts = {name: random.choice(alternatives) if name in varying_parts else alternatives[0]
                 for name, alternatives in TYPE_PARTS.items()}
        file.add(TYPES.format(index=file.index, value=random.randrange(999), **parts))
        for index in range(random.choice([1, 2])):
            add_function(
                random, random.choice(program.files), file, f"stop_{file.index}_{index}",
                f"static int function_variable = {random.randrange(999)}; "
                f"struct registers local = {{{random.randrange(999)}, 1}};",
                ["file_variable", "device", "function_variable", "local"], C_QUERIES)
    add_qualified_query(random, program)
    if random.random() < 0.3:
        add_cxx_file(random, program)
