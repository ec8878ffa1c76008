"""Two C++ files that share comdat definitions: inline variables, templates and vtables.

Both also define different classes of one name in an anonymous namespace.
"""

from random import Random

from .program import Program, choose_inlining

COMMON_DEFINITIONS = """\
inline long allocate_number() {{ static long next = 10; return next++; }}
{inlining} inline const char *get_name() {{ static const char name[] = "name"; return name; }}
template <int N> struct Registry {{ static long number; }};
template <int N> long Registry<N>::number = get_opaque(N);
inline long registered = (report("cxx_definitions.inline_variable", 1), allocate_number());
struct Shape {{ virtual long count_sides() {{ return 0; }} }};
struct Square : Shape {{ long count_sides() override {{ return 4; }} }};
"""
FILE_DEFINITIONS = """\
namespace {{
struct Local : Shape {{ long count_sides() override {{ return {value}; }} }};
struct Initializer {{ Initializer() {{ report("cxx_definitions.order", {value}); }} }};
{priority} Initializer initializer;
}}
extern "C" long count_sides_{index}() {{
  Local local;
  Square square;
  Shape *shapes[] = {{&local, &square}};
  return shapes[get_opaque(0)]->count_sides() * 16 + shapes[get_opaque(1)]->count_sides();
}}
extern "C" long get_number_{index}() {{
  return allocate_number() * 256 + Registry<3>::number++ * 16 + registered;
}}
extern "C" long get_name_{index}() {{ return get_opaque((long)get_name()); }}
"""


def add_to_program(random: Random, program: Program) -> None:
    program.has_comdat_constructors = True
    common = COMMON_DEFINITIONS.format(inlining=choose_inlining(random))
    for index in range(2):
        file = program.add_extra_file(random, "cc")
        file.flags += ["-fno-rtti", "-fno-exceptions", "-fno-threadsafe-statics"]
        priority = random.choice(["", "", "__attribute__((init_priority(200)))"])
        file.add(common, FILE_DEFINITIONS.format(index=index, value=random.randrange(5, 99),
                                                 priority=priority))
        program.add_call_check(random, "cxx_definitions.virtual_call", f"count_sides_{index}")
        program.add_call_check(random, "cxx_definitions.static_variable", f"get_number_{index}")
    random.choice(program.files).add_check(
        "cxx_definitions.address", "get_name_0() == get_name_1()",
        "long get_name_0(void), get_name_1(void);")
